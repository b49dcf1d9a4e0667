"""The files as a client sees them. In a container, a path need not lead to the file that it leads to here."""

import os
from typing import NamedTuple

from gatewatch.model.process import Elsewhere
from gatewatch.model.session import Session

_MOST_LINKS = 40


class FileView(NamedTuple):
    root: str = "/"
    """Where its root folder can be read. Empty if it cannot."""
    shared: tuple[str, ...] = ()
    """Without a root: the folders that are known to be the same here."""
    home: str = ""

    @property
    def is_ours(self) -> bool:
        return self.root == "/"

    def locate(self, path: str) -> str:
        """Where to read the client's file. Empty, which names no file, if there is no way to it."""
        if self.is_ours:
            return path
        if not os.path.isabs(path) or "\0" in path:
            return ""
        if self.root:
            return _below(self.root, path)
        real = os.path.realpath(path) + "/"  # A link that leaves a shared folder leads elsewhere for the client.
        return path if any(real.startswith(os.path.realpath(folder) + "/") for folder in self.shared) else ""

    def expanduser(self, path: str) -> str:
        if self.is_ours:
            return os.path.expanduser(path)
        return self.home + path[1:] if self.home and f"{path}/".startswith("~/") else path

    def shares(self, path: str, here: str = "") -> bool:
        """Whether what is written at `here`, or else at `path`, is seen to be what the client finds at `path`."""
        if self.is_ours:
            return True
        located = self.locate(path) if self.root else ""
        return bool(located) and _same(located, os.path.realpath(here or path), self.root)


OURS = FileView()


def view_of(elsewhere: Elsewhere | None) -> FileView:
    return OURS if elsewhere is None else FileView(elsewhere.root, elsewhere.shared, elsewhere.home)


def is_foreign(session: Session) -> bool:
    """Whether its pids and paths may mean something else here."""
    return bool(session.container or session.out_of_sight)


def session_view(session: Session) -> FileView:
    """Without its process, nothing is known to be shared with a foreign session."""
    if not is_foreign(session):
        return OURS
    return view_of((session.process and session.process.elsewhere) or Elsewhere())


def _below(root: str, path: str) -> str:
    """Follows each link itself, since the kernel would take an absolute one to our own root."""
    done, left, links = list[str](), path.split("/")[::-1], 0
    while left:
        if (name := left.pop()) == "..":
            del done[-1:]
        elif name not in ("", "."):
            try:
                target = os.readlink("/".join([root, *done, name]))
            except OSError:
                done.append(name)
                continue
            if (links := links + 1) > _MOST_LINKS:
                return ""
            done = [] if target.startswith("/") else done
            left += target.split("/")[::-1]
    return "/".join([root, *done])


def _same(theirs: str, ours: str, root: str) -> bool:
    """A file is replaced by a rename and made in its folder, so that folder must be the same too."""
    try:
        found = _identity(theirs)
        if found != _identity(ours):
            return False
    except OSError:
        return False
    if found and os.path.isdir(ours):
        return True
    (their_folder, their_name), (our_folder, our_name) = os.path.split(theirs), os.path.split(ours)
    return theirs != root and their_name == our_name and _same(their_folder, our_folder, root)


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino
