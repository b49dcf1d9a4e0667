"""Signs of sessions that read a config folder's settings and might not find a shim at our path."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from gatewatch.agents.claude.shim.files import shim_for
from gatewatch.collectors.claude.containers import container_signs, registered_elsewhere
from gatewatch.collectors.containers import project_signs
from gatewatch.control.elsewhere import where
from gatewatch.control.plan import Context
from gatewatch.control.shim.scripts import find_bash
from gatewatch.model.session import Session
from gatewatch.paths import Paths
from gatewatch.system.file_view import FileView, is_foreign
from gatewatch.system.files import Stamp, stamp
from gatewatch.system.namespaces import mount_points, root_of


def signs_of_sharing(context: Context, config_dir: Path) -> list[str]:
    sessions = [session for session in context.snapshot.sessions if session.config_dir == str(config_dir)]
    seen = [f"{session.title} {where(session)}" for session in sessions if session.container]
    projects = [session.project for session in sessions]
    return [*seen, *container_signs(config_dir, projects), *_mount_signs(config_dir, context.paths.home)]


def neighbour(paths: Paths, session: Session) -> str:
    """The first sign, as a phrase, leaving out a container that is seen to have the shim's path and Bash."""
    folder = Path(session.config_dir)
    sign = _sign(folder, shim_for(paths, folder), paths.home, stamp(f"{folder}/sessions"))
    return sign or next(project_signs(folder, [] if is_foreign(session) else [session.project]), "")


@lru_cache(maxsize=8)
def _sign(config_dir: Path, shim: Path, home: Path, _: Stamp) -> str:
    unserved = (sign for sign, pids in registered_elsewhere(config_dir) if not any(_can_run(pid, shim) for pid in pids))
    return next(_mount_signs(config_dir, home), "") or next(unserved, "")


def _mount_signs(config_dir: Path, home: Path) -> Iterator[str]:
    """From inside a container, these are all that shows of a host whose sessions are yet to start."""
    mounts = mount_points()
    for path in (config_dir / "settings.json", config_dir):
        if str(path.resolve()) in mounts:
            yield f"{path} is mounted from elsewhere"
    # Many a machine mounts its homes. Only a container engine mounts /etc/hostname too.
    if config_dir.is_relative_to(home) and str(home.resolve()) in mounts and "/etc/hostname" in mounts:
        yield f"{home} is mounted from elsewhere"


def _can_run(pid: int, shim: Path) -> bool:
    view = FileView(root_of(pid))
    return view.shares(str(shim)) and Path(view.locate(find_bash())).is_file()
