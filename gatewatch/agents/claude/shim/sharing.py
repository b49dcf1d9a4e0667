"""Whose the shim is, where a container and its host, or two machines, each run a gatewatch on one config folder.

A home that has moved looks the same as such another side. So only `install` replaces what may be another's.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim import files
from gatewatch.agents.claude.shim.entries import settings_file
from gatewatch.agents.claude.shim.files import PREFIX, is_a_shim, shim_for
from gatewatch.control.shim.scripts import find_bash, shim_path
from gatewatch.control.shim.served import Script, is_present, read_script
from gatewatch.model.setup import Setup
from gatewatch.paths import Paths


class Clash(NamedTuple):
    """What is in the way of an installation from here."""

    cause: str
    cure: str
    harm: str
    """What `install` does to the other side, if there is one."""

    @property
    def reason(self) -> str:
        return f"{self.cause}. {self.cure}"


class Share(NamedTuple):
    prefix: str
    folders: tuple[str, ...]
    """What the settings name, and the data folders that the shim serves, once it is installed from here."""
    clash: Clash | None = None
    serves_us: bool = False
    """What the settings name now uses our data folder here, if it runs."""
    left_to: str = ""
    """Why `uninstall` leaves it in the settings, and how to have it out all the same."""


def user_prefix(setup: Setup, config_dir: Path | str) -> str:
    prefix = setup.env.get(PREFIX)
    return prefix.value if prefix and prefix.source == os.path.join(config_dir, "settings.json") else ""


def read_share(paths: Paths, config_dir: Path) -> Share:
    """Read anew at each call, since the other side may install while the question waits."""
    return share_of(paths, config_dir, str(read_settings(settings_file(config_dir)).get("env", PREFIX)))


def share_of(paths: Paths, config_dir: Path, named: str) -> Share:
    """`named` is the prefix in the user's settings."""
    shim, ours = shim_for(paths, config_dir), str(paths.data_dir)
    if not is_a_shim(named) or Path(named) == shim_path(paths):
        return Share(str(shim), (ours,), serves_us=is_a_shim(named))
    if _same(os.path.dirname(named), str(shim.parent)):
        return _share_of_our_copy(paths, config_dir, named)
    if read_script(named).folders == (ours,):
        return Share(str(shim), (ours,))  # That of another config folder of ours.
    clash = Clash(
        f"{config_dir}/settings.json names a shim that was installed from another place, {named}",
        f"If a container, its host or another machine shares that file, mount {shim.parent} here at "
        f"{os.path.dirname(named)} too, and it serves both. If the folder has only moved, run `gatewatch install`",
        f"EVERY TOOL CALL THERE WILL BE REFUSED unless it sees the shim at this very path, {shim}",
    )
    left_to = f"{clash.cause}. If nothing uses it there any more, run `gatewatch install` and then this again"
    return Share(str(shim), (ours,), clash, left_to=left_to)


def _share_of_our_copy(paths: Paths, config_dir: Path, named: str) -> Share:
    """The settings name the copy in the config folder, perhaps by the path that it has for the other side."""
    script, ours = read_script(named), str(paths.data_dir)
    others = [folder for folder in script.folders if not _same(folder, ours)]
    known = files.installations(paths).get(config_dir) if others or Path(named).parents[1] != config_dir else None
    own = next((folder for folder in script.folders if folder not in others), ours)
    # Joining at the end changes no other side's choice. A folder that the shim would find before ours has to go.
    order = list(dict.fromkeys([*script.folders, own]))
    rivals = [each for each in order[: order.index(own)] if is_present(each) or (known and known.data_dir == each)]
    folders = tuple(folder for folder in order if folder not in rivals)
    left_to = ""
    if others or (script.folders and not known and Path(named) != shim_for(paths, config_dir)):
        left_to = (
            f"{named} serves the gatewatch of {', '.join(others) or 'another place'}. Run `uninstall` there too. "
            "If that one is gone, delete the script and run this again"
        )
    clash = _rivalry(named, rivals) if rivals else _mismatch(named, script, bool(others))
    return Share(named, folders, clash, not rivals and (own in script.folders or not others), left_to)


def _rivalry(named: str, rivals: list[str]) -> Clash:
    return Clash(
        f"{named} takes its grants from another data folder, {rivals[0]}",
        "Act through the gatewatch that has that folder. If you have only changed XDG_DATA_HOME, run "
        "`gatewatch install`",
        "ITS GRANTS WILL STOP WORKING, and its hook calls go unlogged",
    )


def _mismatch(named: str, script: Script, shared: bool) -> Clash | None:
    if script.folders and not os.access(script.bash, os.X_OK):
        return Clash(
            f"{named} needs {script.bash}, which is not here",
            "If it was installed from another place, provide Bash at that path. Otherwise run `gatewatch install`",
            f"EVERY TOOL CALL THERE WILL BE REFUSED unless it has Bash at {find_bash()}",
        )
    if shared and not files.is_this_version(Path(named), script):
        return Clash(
            f"{named} serves another gatewatch, and is not as this version writes it",
            "Use the same version of gatewatch on both sides, and run `gatewatch install`",
            "It gets this version's shim, and its grants may not work until it has this version too",
        )
    return None


def _same(one: str, other: str) -> bool:
    with suppress(OSError, ValueError):
        return one == other or os.path.samefile(one, other)
    return False
