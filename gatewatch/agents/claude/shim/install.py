"""Puts the shim into the user's settings."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from gatewatch.agents.claude.settings_edit import Settings, backup_folder, edit_settings, read_settings
from gatewatch.agents.claude.shim import entries, files
from gatewatch.agents.claude.shim.entries import Addition, HookTable, settings_file
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, is_a_shim, shim_for
from gatewatch.agents.claude.shim.neighbours import neighbour, signs_of_sharing
from gatewatch.agents.claude.shim.sharing import read_share, share_of
from gatewatch.agents.claude.shim.status import has_run, not_installed, shim_status, veto_warning
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import NUDGE_NAME, is_own_hook
from gatewatch.control.grants.open_close import known_projects
from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.control.shim.hook_list import list_hooks
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import is_foreign
from gatewatch.text import one_line, plural


def _live_sessions(context: Context, config_dirs: Iterable[Path]) -> list[Session]:
    folders = {str(folder) for folder in config_dirs}
    return [session for session in context.snapshot.sessions if session.alive and session.config_dir in folders]


def _commands(settings: Settings) -> set[tuple[str, str]]:
    return {(hook.event, hook.command) for hook in entries.hooks_in(settings.get("hooks"))}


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
        own = files.installation_in(self._paths, self._folder).commands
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
        share = share_of(self._paths, self._folder, str(settings.get("env", PREFIX)))
        entries.add_shim(settings, share.prefix, inherited, checked)

    def _set_hooks(self, settings: Settings, addition: Addition) -> None:
        entries.set_hooks(self._paths, settings, files.installation_in(self._paths, self._folder), addition)

    def changes(self) -> list[str]:
        settings, changes = read_settings(self._file), []
        had_prefix, share = settings.get("env", PREFIX), read_share(self._paths, self._folder)
        checked = entries.events_to_check(self.hooks())
        unchecked = [event for event in checked if not entries.has_check(settings, event)]
        self._add_shim(settings, checked)
        if had_prefix != share.prefix:
            verb = "Move" if is_a_shim(str(had_prefix)) else "Install"
            changes.append(f"{verb} the shim: set env.{PREFIX} in {self._file} to {self._shim}, after a backup")
            if chained := settings.get("env", CHAINED) or settings.get("env", INHERITED):
                changes.append(f"Chain to your prefix {chained}: the shim will run every command line through it")
        elif share.folders[1:] and not share.serves_us:
            changes.append(f"Have the shim at {self._shim} serve this gatewatch too, beside that of {share.folders[0]}")
        elif not files.scripts_are_current(self._paths, self._folder, share.folders):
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

    def displacement(self) -> str:
        if not (clash := read_share(self._paths, self._folder).clash):
            return ""
        return (
            f"{clash.cause}. If a container, its host or another machine still uses it, this displaces that side's "
            f"gatewatch. {clash.harm}. If a folder has only moved, this mends it."
        )

    def why_withheld(self, sessions: Sequence[Session]) -> str:
        """Why an action on these sessions must not install on its way."""
        share = read_share(self._paths, self._folder)
        if share.clash:
            return share.clash.reason
        if read_settings(self._file).get("env", PREFIX) == share.prefix:
            return ""
        signs = (neighbour(self._paths, session) for session in sessions if Path(session.config_dir) == self._folder)
        return next((not_installed(share.prefix, sign) for sign in signs if sign), "")

    def serves_us(self) -> bool:
        share = read_share(self._paths, self._folder)
        return share.serves_us and not share.clash

    def warnings(self) -> list[str]:
        warnings, share = [], read_share(self._paths, self._folder)
        if share.clash:
            warnings.append(self.displacement())
        elif not share.folders[1:] and (signs := signs_of_sharing(self._context, self._folder)):
            warnings.append(
                f"A container or another machine seems to use {self._folder}: {one_line(signs[0])}. EVERY TOOL CALL "
                f"THERE WILL BE REFUSED unless it has Bash and sees the shim at this very path, {share.prefix}."
            )
        if SettingsReader(self._folder, self._paths.managed_dir).skips_user_hooks():
            warnings.append(
                "Your own hooks are switched off, and the shim's check with them. If the shim goes missing, the hooks "
                "that still run are off too, and nothing refuses the calls."
            )
        return warnings

    def write_files(self, hooks: list[HookDef]) -> None:
        served = read_share(self._paths, self._folder).folders
        if not files.scripts_are_current(self._paths, self._folder, served):
            files.write_scripts(self._paths, self._folder, served)
        list_hooks(self._paths, hooks)
        for addition in self._additions:
            addition.write()

    def install(self) -> None:
        """The scripts are in place before any settings name them."""
        hooks = self.hooks()
        self.write_files(hooks)
        checked = entries.events_to_check(hooks)
        settings, known = read_settings(self._file), files.installation_in(self._paths, self._folder)
        added = [hook for addition in self._additions for hook in entries.hooks_in(addition.hooks)]
        events = dict.fromkeys([*checked, *(hook.event for hook in added)])
        places = [["env"], ["hooks"], *(["hooks", event] for event in events)]
        known.made += [place for place in places if settings.get(*place) is None and place not in known.made]
        known.made += [[]] if settings.saved is None else []
        known.commands = sorted({*known.commands, *(hook.command for hook in added)})
        known.data_dir = str(self._paths.data_dir)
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

    def may_edit(installer: _Installer) -> bool:
        """The shim of version 0.1.0 works where it is, so it need not be moved."""
        reason = installer.why_withheld(sessions)
        refuse("" if installer.serves_us() and not additions else reason)
        return not reason

    for installer in (_Installer(context, folder, additions) for folder in folders if context.by_operator):
        if may_edit(installer) and (needed := installer.changes()):
            changes += needed
            warnings += installer.warnings()

    def apply(context: Context) -> Outcome:
        for installer in (_Installer(context, folder, additions) for folder in folders):
            if may_edit(installer) and changes:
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
        for displacement in filter(None, (installer.displacement() for installer in installers)):
            refuse("" if displacement in warnings else "another gatewatch has installed the shim meanwhile; try again")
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
