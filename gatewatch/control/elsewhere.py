"""Why an action cannot be done from here to a session in a container or out of sight. Empty for any other."""

import os

from gatewatch.collectors.hook_text import named_files
from gatewatch.model.process import FILES_UNSEEN, UNNAMED
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import is_foreign, session_view


def not_from_here(session: Session, cause: str) -> str:
    return f"{session.title} {where(session)}: {cause}. {the_rest(session)}" if is_foreign(session) else ""


def the_rest(session: Session) -> str:
    name = session.container if session.container not in ("", UNNAMED) else "NAME"
    block = f'`command = ["docker", "exec", "-i", "{name}"]`' + ("" if session.container else " or `ssh`")
    return f"Install gatewatch where it runs, and add a `[[host]]` with {block}"


def where(session: Session) -> str:
    if not session.container:
        return "is out of sight"
    place = "a container" if session.container == UNNAMED else f"the container {session.container}"
    return f"{'runs' if session.alive else 'ran'} in {place}"


def unreadable(session: Session) -> str:
    """Its managed hooks are then unknown too, so nothing of it is opened or ended."""
    known = session.alive and FILES_UNSEEN not in session.setup.unseen and not session.out_of_sight
    return "" if known else not_from_here(session, "its files cannot be read from here")


def no_signal(session: Session) -> str:
    if not (process := session.process):
        return not_from_here(session, "its process is not known for certain, so it gets no signal")
    if process.elsewhere and not process.elsewhere.root:
        return not_from_here(session, "its process cannot be read, as when it is another user's")
    return ""


def no_token(session: Session, token: str) -> str:
    """`token` has our home folder in place of any `~`."""
    view = session_view(session)
    named_alike = token.startswith(f"{session.project}/") or view.home == os.path.expanduser("~")
    return "" if named_alike and view.shares(token) else not_from_here(session, f"it does not see our {token}")


def no_file(session: Session, hook: HookDef) -> str:
    """A source that is the container's own is no path here."""
    return "" if os.path.isabs(hook.source) else not_from_here(session, f"{hook.source} is no file of this machine")


def no_edit(session: Session, hook: HookDef) -> str:
    if not is_foreign(session):
        return ""
    view, home = session_view(session), os.path.expanduser("~")
    theirs = [path for path, _ in named_files(hook, session.project, home, view)]
    ours = [path for path, _ in named_files(hook, session.project, home)]
    same = theirs == ours and all(map(view.shares, (session.project, *theirs)))
    cause = "" if same else not_from_here(session, "its hook's files are not known to be this machine's")
    return unreadable(session) or no_file(session, hook) or cause


def no_run(session: Session) -> str:
    return not_from_here(session, "gatewatch does not run its hooks outside it")
