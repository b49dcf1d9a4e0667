"""Puts the shim into the user's settings, and takes it out."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from gatewatch.agents.claude.settings_edit import Settings, backup_folder, edit_settings, read_settings
from gatewatch.agents.claude.shim import entries, files
from gatewatch.agents.claude.shim.entries import Addition, HookTable, settings_file
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, Installation, is_a_shim, shim_for, shim_path
from gatewatch.agents.claude.shim.status import has_run, shim_status, veto_warning
from gatewatch.collectors.claude.containers import container_signs
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import NUDGE_NAME, is_own_hook
from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.control.elsewhere import where
from gatewatch.control.grants.open_close import known_projects
from gatewatch.control.grants.revoke import revoke_grants
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign
from gatewatch.text import one_line, plural


def _live_sessions(context: Context, config_dirs: Iterable[Path]) -> list[Session]:
    folders = {str(folder) for folder in config_dirs}
    return [session for session in context.snapshot.sessions if session.alive and session.config_dir in folders]


def _known(paths: Paths, config_dir: Path) -> Installation:
    return files.installations(paths).get(config_dir) or Installation(str(config_dir))


def _commands(settings: Settings) -> set[tuple[str, str]]:
    return {(hook.event, hook.command) for hook in entries.hooks_in(settings.get("hooks"))}


def signs_of_sharing(context: Context, config_dir: Path) -> list[str]:
    sessions = [session for session in context.snapshot.sessions if session.config_dir == str(config_dir)]
    seen = [f"{session.title} {where(session)}" for session in sessions if session.container]
    return [*seen, *container_signs(config_dir, [session.project for session in sessions])]


class _Installer:
    """For one config folder. The hooks of scripts that are not among `additions` stay as they are."""

    def __init__(self, context: Context, config_dir: Path, additions: Sequence[Addition]) -> None:
        self._context, self._paths, self._folder, self._additions = context, context.paths, config_dir, additions
        self._shim, self._file = shim_for(context.paths, config_dir), settings_file(config_dir)
        if " -" in str(self._shim):
            raise GatewatchError(f"the client cannot run {self._shim}, whose path holds ' -'; set XDG_DATA_HOME")

    def hooks(self) -> list[HookDef]:
        """Read anew at each call, since the settings may change while the question waits."""
        reader = SettingsReader(self._folder, self._paths.managed_dir)
        here = [folder for folder in known_projects(None) if os.path.isdir(f"{folder}/.claude")]
        setups = [reader.setup(project, None) for project in ("", *here)]
        setups += [session.setup for session in self._context.snapshot.sessions if session.shim_reaches]
        own = _known(self._paths, self._folder).commands
        hooks = (hook for setup in setups for hook in setup.hooks if hook.command not in own)
        return [hook for hook in hooks if not is_own_hook(self._paths.data_dir, hook.command)]

    def _inherited_prefix(self) -> str:
        here = (session for session in _live_sessions(self._context, [self._folder]) if not is_foreign(session))
        found = [session.setup.env.get(PREFIX) for session in here]
        values = {prefix.value for prefix in found if prefix and prefix.source == "environment"}
        values = {value for value in values or {os.environ.get(PREFIX, "")} if value and not is_a_shim(value)}
        if len(values) > 1:
            raise GatewatchError(
                f"live sessions have different values of {PREFIX} ({', '.join(sorted(values))}), and the shim can "
                f"chain to one only; put that one in the `env` of {self._file} and try again"
            )
        return next(iter(values), "")

    def _add_shim(self, settings: Settings, checked: list[str]) -> None:
        inherited = self._inherited_prefix() if settings.get("env", PREFIX) is None else ""
        entries.add_shim(settings, self._shim, inherited, checked)

    def _set_hooks(self, settings: Settings, addition: Addition) -> None:
        entries.set_hooks(self._paths, settings, _known(self._paths, self._folder), addition)

    def changes(self) -> list[str]:
        settings, changes = read_settings(self._file), []
        had_prefix = settings.get("env", PREFIX)
        checked = entries.events_to_check(self.hooks())
        unchecked = [event for event in checked if not entries.has_check(settings, event)]
        self._add_shim(settings, checked)
        if had_prefix != str(self._shim):
            verb = "Move" if is_a_shim(str(had_prefix)) else "Install"
            changes.append(f"{verb} the shim: set env.{PREFIX} in {self._file} to {self._shim}, after a backup")
            if chained := settings.get("env", CHAINED) or settings.get("env", INHERITED):
                changes.append(f"Chain to your prefix {chained}: the shim will run every command line through it")
        elif not files.scripts_are_current(self._paths, self._folder):
            changes.append(f"Write the shim again at {self._shim}")
        if unchecked:
            changes.append(f"Add a hook to {self._file} that refuses {', '.join(unchecked)} where the shim cannot run")
        for addition in self._additions:
            had_hooks = _commands(settings)
            self._set_hooks(settings, addition)
            if _commands(settings) != had_hooks:
                verb, purpose = "Set" if addition.hooks else "Remove", Path(addition.script).stem
                changes.append(f"{verb} gatewatch's {purpose} hooks in {self._file}")
        return changes

    def warnings(self) -> list[str]:
        warnings = []
        if signs := signs_of_sharing(self._context, self._folder):
            warnings.append(
                f"A container or another machine seems to use {self._folder}: {one_line(signs[0])}. EVERY TOOL CALL "
                f"THERE WILL BE REFUSED unless it has Bash and sees the shim at this very path, {self._shim}."
            )
        if SettingsReader(self._folder, self._paths.managed_dir).skips_user_hooks():
            warnings.append(
                "Your own hooks are switched off, and the shim's check with them. If the shim goes missing, the hooks "
                "that still run are off too, and nothing refuses the calls."
            )
        return warnings

    def write_files(self, hooks: list[HookDef]) -> None:
        if not files.scripts_are_current(self._paths, self._folder):
            files.write_scripts(self._paths, self._folder)
        files.list_hooks(self._paths, hooks)
        for addition in self._additions:
            addition.write()

    def install(self) -> None:
        """The scripts are in place before any settings name them."""
        hooks = self.hooks()
        self.write_files(hooks)
        checked = entries.events_to_check(hooks)
        settings, known = read_settings(self._file), _known(self._paths, self._folder)
        added = [hook for addition in self._additions for hook in entries.hooks_in(addition.hooks)]
        events = dict.fromkeys([*checked, *(hook.event for hook in added)])
        places = [["env"], ["hooks"], *(["hooks", event] for event in events)]
        known.made += [place for place in places if settings.get(*place) is None and place not in known.made]
        known.made += [[]] if settings.saved is None else []
        known.commands = sorted({*known.commands, *(hook.command for hook in added)})
        files.remember_installation(self._paths, known)

        def change(settings: Settings) -> None:
            self._add_shim(settings, checked)
            for addition in self._additions:
                self._set_hooks(settings, addition)

        edit_settings(self._paths, self._file, change)


def plan_readiness(context: Context, sessions: Sequence[Session], additions: Sequence[Addition] = ()) -> Plan:
    """What a plan that acts through the shim must do first, and say. A policy's plan edits no settings."""
    changes: list[str] = []
    warnings = [
        f"In {session.title}, {veto} that brings in the shim."
        for session in sessions
        if session.alive and (veto := veto_warning(session)) and not has_run(context.paths, session)
    ]
    folders = list(dict.fromkeys(Path(session.config_dir) for session in sessions))
    for folder in folders if context.by_operator else ():
        if needed := (installer := _Installer(context, folder, additions)).changes():
            changes += needed
            warnings += installer.warnings()

    def apply(context: Context) -> Outcome:
        for installer in (_Installer(context, folder, additions) for folder in folders):
            if changes:
                installer.install()
            else:
                installer.write_files(installer.hooks())
        return Outcome("The shim is in place.")

    return Plan("install", "Install the shim", changes, [], apply, warnings)


def plan_install(context: Context, hooks: HookTable | None = None, additions: Sequence[Addition] = ()) -> Plan:
    """`hooks` are the nudge hooks. Those of a script that is given in neither way stay as they are."""
    paths = context.paths
    additions = additions if hooks is None else [Addition(NUDGE_NAME, hooks), *additions]
    folders = [folder for folder in paths.claude_dirs if folder.is_dir()] or list(paths.claude_dirs[:1])
    installers = [_Installer(context, folder, additions) for folder in folders]
    changes = [change for installer in installers for change in installer.changes()]
    warnings = [warning for installer in installers for warning in installer.warnings()]
    sessions = _live_sessions(context, folders)
    for session in sessions:
        status = shim_status(paths, session)
        if status.state == "overridden":
            warnings.append(f"It will not reach {session.title}: {status.cause}.")
        elif (veto := veto_warning(session)) and not has_run(paths, session):
            warnings.append(f"In {session.title}, {veto}.")

    def apply(context: Context) -> Outcome:
        for installer in installers:
            installer.install()
        if not changes:
            return Outcome("The shim was installed already.")
        return Outcome(
            f"The shim is installed. Running sessions take it up within seconds. Backups: {backup_folder(paths)}"
        )

    reach = [f"Every session of {folder}, in containers that share it too" for folder in folders]
    reach += [f"{plural(len(sessions), 'session')} running now"] if sessions else []
    changes_shown = changes or ["Refresh the shim's list of hook commands"]
    return Plan(
        "install", "Install the shim", changes_shown, reach, apply, warnings, target=", ".join(map(str, folders))
    )


def plan_uninstall(context: Context, everywhere: bool = False) -> Plan:
    """`everywhere` adds each folder that has the shim, whether or not it is watched."""
    paths, changes = context.paths, []
    folders = list(dict.fromkeys([*paths.claude_dirs, *(files.installations(paths) if everywhere else ())]))
    for folder in folders:
        settings = read_settings(settings_file(folder))
        before = settings.to_bytes()
        entries.remove_shim(paths, settings, _known(paths, folder))
        if settings.to_bytes() != before:
            changes.append(f"Take the shim and gatewatch's own hooks out of {settings.path}, after a backup")
    if context.snapshot.grants:
        changes.append(f"Revoke {plural(len(context.snapshot.grants), 'grant')}")

    def apply(context: Context) -> Outcome:
        revoke_grants(context, None)
        for folder in folders:
            _uninstall_from(paths, folder)
        if not files.installations(paths):
            for folder in (hook_list_folder(paths), log_folder(paths)):
                shutil.rmtree(folder, ignore_errors=True)
        copies = dict.fromkeys([*(shim_for(paths, folder) for folder in folders), shim_path(paths)])
        if not (left := [str(shim) for shim in copies if shim.exists()]):
            return Outcome("The shim is not installed.")
        return Outcome(
            "The shim is out of the settings. Its files stay and pass everything through, since running sessions "
            f"still name it. Delete them only when all of those have ended: {', '.join(left)}"
        )

    reach = [f"Every session of {folder}" for folder in folders]
    return Plan("uninstall", "Uninstall the shim", changes or ["Nothing: no settings name the shim"], reach, apply)


def _uninstall_from(paths: Paths, config_dir: Path) -> None:
    file, known = settings_file(config_dir), _known(paths, config_dir)
    named = str(read_settings(file).get("env", PREFIX))
    if is_a_shim(named) and not files.can_run(named):
        # Running sessions go on naming it, and are about to lose its check.
        files.write_scripts(paths, config_dir)
    edit_settings(paths, file, lambda settings: entries.remove_shim(paths, settings, known))
    if [] in known.made and not file.is_symlink() and read_settings(file).get() == {}:
        file.unlink(missing_ok=True)
    files.forget_installation(paths, config_dir)
