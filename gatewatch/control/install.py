"""Puts the shim into the user's settings, and takes it out."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.control import shim_files
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.revoke import revoke_grants
from gatewatch.control.settings_edit import Settings, backup_folder, edit_settings, read_settings
from gatewatch.control.shim_files import CHAINED, INHERITED, PREFIX, Installation, is_a_shim, shim_path
from gatewatch.control.shim_status import has_run, shim_status, veto_warning, without_the_shim
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.paths import Paths
from gatewatch.text import plural

HookTable = dict[str, list[Any]]

_SHARED_SETTINGS = (
    "If these settings are shared with another machine or a container, install there too: "
    "where the shim's file is missing, no hook runs and neither does the Bash tool."
)


def _settings_file(config_dir: Path) -> Path:
    return config_dir / "settings.json"


def _live_sessions(context: Context, config_dirs: Iterable[Path]) -> list[Session]:
    folders = {str(folder) for folder in config_dirs}
    return [session for session in context.snapshot.sessions if session.alive and session.config_dir in folders]


def _inherited_prefix(context: Context, config_dir: Path) -> str:
    """A prefix from the environment, which the shim's entry in the settings would displace."""
    found = [session.setup.env.get(PREFIX) for session in _live_sessions(context, [config_dir])]
    values = {prefix.value for prefix in found if prefix and prefix.source == "environment"}
    values = {value for value in values or {os.environ.get(PREFIX, "")} if value and not is_a_shim(value)}
    if len(values) > 1:
        raise GatewatchError(
            f"live sessions have different values of {PREFIX} ({', '.join(sorted(values))}), and the shim can chain "
            f"to one only; put that one in the `env` of {_settings_file(config_dir)} and try again"
        )
    return next(iter(values), "")


def _drop_own_hooks(paths: Paths, settings: Settings) -> None:
    table = settings.get("hooks")
    for event, groups in table.items() if isinstance(table, dict) else ():
        for group in reversed(range(len(groups) if isinstance(groups, list) else 0)):
            entries = settings.get("hooks", event, group, "hooks")
            commands = [entry.get("command") for entry in entries or () if isinstance(entry, dict)]
            own = [at for at, command in enumerate(commands) if str(paths.data_dir) in str(command)]
            if own and len(own) == len(entries):
                settings.delete(("hooks", event), group)
            elif len(commands) == len(entries or ()):
                for at in reversed(own):
                    settings.delete(("hooks", event, group, "hooks"), at)


def _drop_emptied(settings: Settings, made: list[list[str]]) -> None:
    for place in sorted(filter(None, made), key=len, reverse=True):
        if settings.get(*place) in ({}, []):
            settings.delete(place[:-1], place[-1])


def _add_shim(context: Context, config_dir: Path, settings: Settings, hooks: HookTable | None) -> None:
    paths = context.paths
    if " -" in str(shim_path(paths)):
        raise GatewatchError(f"the client cannot run {shim_path(paths)}, whose path holds ' -'; set XDG_DATA_HOME")
    previous = settings.get("env", PREFIX)
    if previous is None and (inherited := _inherited_prefix(context, config_dir)):
        settings.put(("env",), INHERITED, inherited)
    settings.put(("env",), PREFIX, str(shim_path(paths)))
    if previous is not None and not is_a_shim(str(previous)):
        settings.put(("env",), CHAINED, previous)
    if hooks is not None:
        _drop_own_hooks(paths, settings)
        for event, groups in hooks.items():
            for group in groups:
                settings.insert(("hooks", event), None, group)
        if known := shim_files.installations(paths).get(config_dir):
            _drop_emptied(settings, known.made)


def _remove_shim(paths: Paths, config_dir: Path, settings: Settings) -> None:
    if is_a_shim(str(settings.get("env", PREFIX))):
        if (previous := settings.get("env", CHAINED)) is None:
            settings.delete(("env",), PREFIX)
        else:
            settings.put(("env",), PREFIX, previous)
    for key in (CHAINED, INHERITED):
        settings.delete(("env",), key)
    _drop_own_hooks(paths, settings)
    if known := shim_files.installations(paths).get(config_dir):
        _drop_emptied(settings, known.made)


def _install_changes(context: Context, config_dir: Path, hooks: HookTable | None) -> list[str]:
    settings, shim = read_settings(_settings_file(config_dir)), shim_path(context.paths)
    had_prefix, had_hooks = settings.get("env", PREFIX), settings.get("hooks")
    _add_shim(context, config_dir, settings, hooks)
    changes = []
    if had_prefix != str(shim):
        changes.append(f"Install the shim: set env.{PREFIX} in {settings.path} to {shim}, after a backup")
        if chained := settings.get("env", CHAINED) or settings.get("env", INHERITED):
            changes.append(f"Chain to your prefix {chained}: the shim will run every command line through it")
    elif not shim_files.scripts_are_current(context.paths):
        changes.append(f"Write the shim again at {shim}")
    if settings.get("hooks") != had_hooks:
        changes.append(f"{'Set' if hooks else 'Remove'} gatewatch's nudge hooks in {settings.path}")
    return changes


def install_in(context: Context, config_dir: Path, hooks: HookTable | None = None) -> None:
    """The scripts are in place before any settings name them. With `hooks` None, the nudge hooks stay as they are."""
    paths, file = context.paths, _settings_file(config_dir)
    if not shim_files.scripts_are_current(paths):
        shim_files.write_scripts(paths)
    setups = [SettingsReader(config_dir, paths.managed_dir).setup("", None)]
    setups += [session.setup for session in context.snapshot.sessions if session.shim_reaches]
    shim_files.list_hooks(paths, (hook for setup in setups for hook in setup.hooks))
    settings, known = read_settings(file), shim_files.installations(paths).get(config_dir)
    places = [["env"], *([["hooks"]] if hooks else []), *(["hooks", event] for event in hooks or ())]
    made = [place for place in places if settings.get(*place) is None] + ([[]] if settings.saved is None else [])
    if made or not known:
        shim_files.remember_installation(paths, Installation(str(config_dir), (known.made if known else []) + made))
    edit_settings(paths, file, lambda settings: _add_shim(context, config_dir, settings, hooks))


class ShimNeed:
    """What a plan that acts through the shim must do first, and say."""

    def __init__(self, context: Context, sessions: Sequence[Session], action: str) -> None:
        self.changes: list[str] = []
        self.warnings: list[str] = []
        for session in sessions:
            status = shim_status(context.paths, session)
            if status.state == "unreachable":
                raise GatewatchError(
                    f"{action} cannot work on {session.title}: {status.cause}. {without_the_shim(session)}"
                )
            if status.state == "overridden":
                raise GatewatchError(f"{action} would have no effect on {session.title}: {status.cause}")
            if session.alive and (veto := veto_warning(session)) and not has_run(context.paths, session):
                self.warnings.append(f"In {session.title}, {veto} that brings in the shim.")
        self._folders = list(dict.fromkeys(Path(session.config_dir) for session in sessions))
        for folder in self._folders:
            self.changes += _install_changes(context, folder, None)
        if any(change.startswith("Install") for change in self.changes):
            self.warnings.append(_SHARED_SETTINGS)

    def meet(self, context: Context) -> None:
        for folder in self._folders:
            install_in(context, folder)


def plan_install(context: Context, hooks: HookTable | None = None) -> Plan:
    paths = context.paths
    folders = [folder for folder in paths.claude_dirs if folder.is_dir()] or list(paths.claude_dirs[:1])
    changes = [change for folder in folders for change in _install_changes(context, folder, hooks)]
    sessions = _live_sessions(context, folders)
    warnings = [_SHARED_SETTINGS]
    for session in sessions:
        status = shim_status(paths, session)
        if status.state == "overridden":
            warnings.append(f"It will not reach {session.title}: {status.cause}.")
        elif (veto := veto_warning(session)) and not has_run(paths, session):
            warnings.append(f"In {session.title}, {veto}.")

    def apply(context: Context) -> Outcome:
        for folder in folders:
            install_in(context, folder, hooks)
        if not changes:
            return Outcome("The shim was installed already.")
        return Outcome(
            f"The shim is installed. Running sessions take it up within seconds. Backups: {backup_folder(paths)}"
        )

    reach = [f"Every session of {folder}" for folder in folders]
    reach += [f"{plural(len(sessions), 'session')} running now"] if sessions else []
    changes_shown = changes or ["Refresh the shim's list of hook commands"]
    return Plan(
        "install", "Install the shim", changes_shown, reach, apply, warnings, target=", ".join(map(str, folders))
    )


def plan_uninstall(context: Context) -> Plan:
    paths, changes = context.paths, []
    for folder in paths.claude_dirs:
        settings = read_settings(_settings_file(folder))
        before = settings.to_bytes()
        _remove_shim(paths, folder, settings)
        if settings.to_bytes() != before:
            changes.append(f"Take the shim and gatewatch's own hooks out of {settings.path}, after a backup")
    if context.snapshot.grants:
        changes.append(f"Revoke {plural(len(context.snapshot.grants), 'grant')}")

    def apply(context: Context) -> Outcome:
        revoke_grants(context, None)
        if any(shim_status(paths, each).state == "missing" for each in _live_sessions(context, paths.claude_dirs)):
            shim_files.write_scripts(paths)  # They go on naming it, whatever the settings say.
        for folder in paths.claude_dirs:
            _uninstall_from(paths, folder)
        if not shim_files.installations(paths):
            for folder in (hook_list_folder(paths), log_folder(paths)):
                shutil.rmtree(folder, ignore_errors=True)
        if not shim_path(paths).exists():
            return Outcome("The shim is not installed.")
        return Outcome(
            f"The shim is out of the settings. {shim_path(paths)} stays and passes everything through, since "
            "running sessions still name it. Delete it only when all of those have ended."
        )

    reach = [f"Every session of {folder}" for folder in paths.claude_dirs]
    return Plan("uninstall", "Uninstall the shim", changes or ["Nothing: no settings name the shim"], reach, apply)


def _uninstall_from(paths: Paths, config_dir: Path) -> None:
    file, known = _settings_file(config_dir), shim_files.installations(paths).get(config_dir)
    edit_settings(paths, file, lambda settings: _remove_shim(paths, config_dir, settings))
    if known and [] in known.made and not file.is_symlink() and read_settings(file).get() == {}:
        file.unlink(missing_ok=True)
    shim_files.forget_installation(paths, config_dir)
