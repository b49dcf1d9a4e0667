"""Takes the shim out of the user's settings, unless it serves another gatewatch too."""

import shutil
from pathlib import Path

from gatewatch.agents.claude.settings_edit import edit_settings, read_settings
from gatewatch.agents.claude.shim import entries, files
from gatewatch.agents.claude.shim.entries import settings_file
from gatewatch.agents.claude.shim.files import PREFIX, is_a_shim, shim_for
from gatewatch.agents.claude.shim.neighbours import signs_of_sharing
from gatewatch.agents.claude.shim.sharing import read_share, share_of
from gatewatch.collectors.shim_log import hook_list_folder, log_folder
from gatewatch.collectors.wrapping import wrapper_path
from gatewatch.control.grants.revoke import revoke_grants
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.control.shim.scripts import can_run, shim_path
from gatewatch.paths import Paths
from gatewatch.text import one_line, plural


def plan_uninstall(context: Context, everywhere: bool = False) -> Plan:
    """`everywhere` adds each folder that has the shim, whether or not it is watched."""
    paths, changes, warnings = context.paths, [], []
    folders = list(dict.fromkeys([*paths.claude_dirs, *(files.installations(paths) if everywhere else ())]))
    for folder in folders:
        settings = read_settings(settings_file(folder))
        before = settings.to_bytes()
        share = read_share(paths, folder)
        if not share.left_to:
            entries.remove_shim(paths, settings, files.installation_in(paths, folder))
        else:
            entries.remove_own_scripts(settings, files.installation_in(paths, folder))
            warnings.append(f"The shim stays in {settings.path}: {share.left_to}.")
            if share.serves_us and share.folders[1:]:
                changes.append(f"Stop {share.prefix} from serving this gatewatch")
        if settings.to_bytes() == before:
            continue
        what = "this gatewatch's own hooks" if share.left_to else "the shim and gatewatch's own hooks"
        changes.append(f"Take {what} out of {settings.path}, after a backup")
        for sign in [] if share.left_to else signs_of_sharing(context, folder)[:1]:
            warnings.append(
                f"A container or another machine seems to use {folder}: {one_line(sign)}. It loses the shim too, and "
                "a gatewatch there its grants. Its gates stay shut."
            )
    had_shim, wrappers = bool(changes), wrapper_path(paths.data_dir, "").parent
    if unwraps := wrappers.is_dir() and files.installations(paths).keys() <= set(folders):
        changes.append(f"Delete {wrappers}. A wrapped hook then runs as it did before it was wrapped")
    if context.snapshot.grants:
        changes.append(f"Revoke {plural(len(context.snapshot.grants), 'grant')}")

    def apply(context: Context) -> Outcome:
        revoke_grants(context, None)
        kept = [reason for folder in folders if (reason := read_share(paths, folder).left_to)]
        for folder in folders:
            _uninstall_from(paths, folder)
        if not files.installations(paths):
            for folder in (wrappers, hook_list_folder(paths), log_folder(paths)):
                shutil.rmtree(folder, ignore_errors=True)
        if kept:
            return Outcome(f"This gatewatch has no hooks in the settings now. The shim stays: {'; '.join(kept)}.")
        if unwraps and not had_shim:
            return Outcome("Wrapped hooks now run as they did before. You may take the pasted words out.")
        copies = dict.fromkeys([*(shim_for(paths, folder) for folder in folders), shim_path(paths)])
        if not (left := [str(shim) for shim in copies if shim.exists()]):
            return Outcome("The shim is not installed.")
        return Outcome(
            "The shim is out of the settings. Its files stay and pass everything through, since running sessions "
            f"still name it. Delete them only when all of those have ended: {', '.join(left)}"
        )

    reach = [f"Every session of {folder}" for folder in folders if had_shim or not unwraps]
    reach += ["Every wrapped hook"] * unwraps
    nothing = "Nothing: the shim is not this gatewatch's" if warnings else "Nothing: no settings name the shim"
    return Plan("uninstall", "Uninstall the shim", changes or [nothing], reach, apply, warnings)


def _uninstall_from(paths: Paths, config_dir: Path) -> None:
    file, known = settings_file(config_dir), files.installation_in(paths, config_dir)
    named = str(read_settings(file).get("env", PREFIX))
    if share_of(paths, config_dir, named).left_to:
        edit_settings(paths, file, lambda settings: entries.remove_own_scripts(settings, known))
        files.stop_serving(paths, config_dir)
    else:
        if is_a_shim(named) and not can_run(named):
            # Running sessions go on naming it, and are about to lose its check.
            files.write_scripts(paths, config_dir)
        edit_settings(paths, file, lambda settings: entries.remove_shim(paths, settings, known))
    if [] in known.made and not file.is_symlink() and read_settings(file).get() == {}:
        file.unlink(missing_ok=True)
    files.forget_installation(paths, config_dir)
