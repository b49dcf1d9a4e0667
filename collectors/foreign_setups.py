"""The setup of a session whose files are not this machine's."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec.structs import replace

from gatewatch.model.process import FILES_UNSEEN, Elsewhere
from gatewatch.model.setup import HookDef, Setup
from gatewatch.system.file_view import FileView, view_of

Reader = TypeVar("Reader")
_MOST_KEPT = 200


class ForeignSetups(Generic[Reader]):
    def __init__(self, config_dir: str, make: Callable[[str, FileView], Reader]) -> None:
        """`make` gives the client's own reader, for a config folder in a view."""
        self._config_dir, self._make = config_dir, make
        self._readers: dict[Elsewhere, Reader] = {}
        self._named: dict[tuple[Elsewhere, int], tuple[Setup, Setup]] = {}

    def setup(self, elsewhere: Elsewhere, read: Callable[[Reader], Setup]) -> Setup:
        if len(self._named) > _MOST_KEPT:
            self._readers, self._named = {}, {}
        if elsewhere not in self._readers:
            folder = elsewhere.config_dir if elsewhere.root else self._config_dir
            self._readers[elsewhere] = self._make(folder, view_of(elsewhere))
        setup = read(self._readers[elsewhere])
        if (key := (elsewhere, id(setup))) not in self._named:
            self._named[key] = setup, self._renamed(setup, elsewhere)  # Holding the first keeps its id from reuse.
        return self._named[key][1]

    def _renamed(self, setup: Setup, elsewhere: Elsewhere) -> Setup:
        def name(path: str) -> str:
            return self._name(path, elsewhere)

        def hooks(some: tuple[HookDef, ...]) -> tuple[HookDef, ...]:
            return tuple(replace(hook, source=name(hook.source)) for hook in some)

        return replace(
            setup,
            hooks=hooks(setup.hooks),
            env={variable: replace(found, source=name(found.source)) for variable, found in setup.env.items()},
            files=tuple(map(name, setup.files)),
            unseen=setup.unseen if elsewhere.root else (FILES_UNSEEN, *setup.unseen),
            plugins=tuple(replace(plugin, earlier_hooks=hooks(plugin.earlier_hooks)) for plugin in setup.plugins),
            flaws=tuple(replace(flaw, source=name(flaw.source)) for flaw in setup.flaws),
        )

    def _name(self, path: str, elsewhere: Elsewhere) -> str:
        """A file that is not ours becomes `NAME:/PATH`, which nothing can take for a path of this machine."""
        view, inner = view_of(elsewhere), elsewhere.config_dir
        if not path.startswith("/") or (not view.root and view.locate(path)):
            return path
        here = self._config_dir + path.removeprefix(inner) if inner and path.startswith(f"{inner}/") else path
        return here if view.shares(path, here) else f"{elsewhere.container or 'elsewhere'}:{path}"
