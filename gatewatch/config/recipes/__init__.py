"""`[recipes]`, and the recipes that ship with gatewatch: one TOML file beside this module for each popular gate.

Limits of deliberate loops:

- A loop's file is looked for in the folder where the session began.
- A gate is expected or not for a whole session. If a session runs its own loop and is then captured by another's, the
  later decides.
- A loop from `--plugin-dir` that captured a finished session, and that gatewatch never saw, shows as a plain storm.
- The rankings know the loops only of sessions that gatewatch has judged, as `status --all` does for all.

Every trial with a real gate was on Claude Code 2.1.358 with a scripted model; ralph-loop, hookify and cc-safety-net
also ran on 2.1.238. tdd-guard was tried in settings, and not as a plugin. claude-mem needs a `[[supervisor]]` block of
the user's if it is not installed from its own marketplace, or listens on another host.
"""

from functools import cache
from pathlib import Path

import msgspec

from gatewatch.config.recipes.format import Recipe
from gatewatch.config.types import Section


@cache
def shipped() -> dict[str, Recipe]:
    import tomllib  # Costs 5 ms, and many runs meet no gate.

    return {
        file.stem: msgspec.convert(tomllib.loads(file.read_text(encoding="utf-8")) | {"name": file.stem}, Recipe)
        for file in sorted(Path(__file__).parent.glob("*.toml"))
    }


class RecipesConfig(Section, frozen=True):
    accept: tuple[str, ...] = ()
    """Recipes whose daemon, off switch and bypass file gatewatch may use."""
    ignore: tuple[str, ...] = ()
    """Recipes to do without."""

    def __post_init__(self) -> None:
        for name in (*self.accept, *self.ignore):
            if name not in shipped():
                raise ValueError(f"no recipe is called {name!r}; use one of {', '.join(shipped())}")
            if name in self.accept and name in self.ignore:
                raise ValueError(f"{name!r} is in both `accept` and `ignore`; remove it from one")

    @property
    def in_use(self) -> list[Recipe]:
        return [recipe for name, recipe in shipped().items() if name not in self.ignore]
