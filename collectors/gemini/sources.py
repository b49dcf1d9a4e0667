"""The files that hold a session's hooks, in the order in which Gemini CLI runs them."""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatewatch.collectors.gemini.settings import Files, JsonFile
from gatewatch.collectors.records import text_field, value_at
from gatewatch.model.setup import Scope

_SYSTEM = "/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli"


class Launch(NamedTuple):
    """How a client was started."""

    env: Mapping[str, str]
    started: float | None = None
    skips_trust: bool = False
    extensions: tuple[str, ...] = ()
    """The only ones that it loads, if it names any."""


class Source(NamedTuple):
    file: JsonFile
    scope: Scope
    skipped: str = ""
    extension: str = ""
    root: str = ""


class Sources:
    def __init__(self, files: Files, home: str, project: str, launch: Launch) -> None:
        self._files, self._home, self._project, self._launch = files, home, project, launch
        system = launch.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM}/settings.json"
        defaults = launch.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        self.settings = [
            self._system(defaults or f"{os.path.dirname(system)}/system-defaults.json"),
            Source(files.read(f"{home}/settings.json", comments=True), "user"),
            self._system(system),
        ]
        self.trusted = not project or self._is_trusted()
        if project and os.path.realpath(f"{project}/.gemini") != os.path.realpath(home):
            own = files.read(f"{project}/.gemini/settings.json", comments=True)
            self.settings.insert(2, Source(own, "project", "" if self.trusted else self.why_untrusted))
        self.extensions = list(self._extensions())

    @property
    def why_untrusted(self) -> str:
        return f"Gemini CLI does not trust {self._project}; trust it with /permissions there"

    def values(self, *keys: str) -> list[object]:
        """Weakest first."""
        found = (value_at(source.file.content, *keys) for source in self.settings if not source.skipped)
        return [value for value in found if value is not None]

    def is_off(self, *keys: str) -> bool:
        return self.values(*keys)[-1:] in ([False], ["false"])

    def _system(self, path: str) -> Source:
        file = self._files.read(path, comments=True)
        unsafe = bool(file.content or file.problem) and not self._files.is_roots_alone(path)
        return Source(file, "managed", "Gemini CLI skips a system file that is not root's alone" * unsafe)

    def _is_trusted(self) -> bool:
        env = self._launch.env
        forced = "true" if self._launch.skips_trust else env.get("GEMINI_CLI_TRUST_WORKSPACE")
        if env.get("GEMINI_RESTRICTED_MODE") == "true" or forced == "false":
            return False
        if forced == "true" or self.is_off("security", "folderTrust", "enabled"):
            return True
        path = env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or f"{self._home}/trustedFolders.json"
        rules = self._files.read(path, comments=True).content
        fitting = [rule for rule, level in rules.items() if self._covers(rule, level)]
        if fitting:
            return text_field(rules, max(fitting, key=len)) != "DO_NOT_TRUST"
        # With no rule, an editor decides. A run that is over may have had `--skip-trust`.
        return self._launch.started is None or "GEMINI_CLI_IDE_SERVER_PORT" in env

    def _covers(self, rule: str, level: object) -> bool:
        folder = os.path.dirname(rule) if level == "TRUST_PARENT" else rule
        if self._files.view.is_ours and "\0" not in folder:
            folder = os.path.realpath(folder)
        return f"{self._project}/".startswith(folder.rstrip("/") + "/")

    def _extensions(self) -> Iterator[Source]:
        folder = f"{self._home}/extensions"
        for entry in self._files.listing(folder):
            root = f"{folder}/{entry}"
            installed = self._files.read(f"{root}/.gemini-extension-install.json").content
            root = text_field(installed, "source") if installed.get("type") == "link" else root
            if name := text_field(self._files.read(f"{root}/gemini-extension.json").content, "name"):
                skipped = "" if self._is_enabled(name) else f"its extension {name} is disabled here"
                yield Source(self._files.read(f"{root}/hooks/hooks.json"), "plugin", skipped, name, root)

    def _is_enabled(self, name: str) -> bool:
        if self._launch.extensions:
            return name.lower() in self._launch.extensions
        choices = self._files.read(f"{self._home}/extensions/extension-enablement.json").content
        rules, enabled = value_at(choices, name, "overrides"), True
        for rule in map(str, rules if isinstance(rules, list) else ()):
            pattern = re.sub(r"(/?)\\\*", r"(?:\1.*)?", re.escape(rule.removeprefix("!")))
            if re.fullmatch(pattern, f"{self._project.rstrip('/')}/"):
                enabled = not rule.startswith("!")
        return enabled
