"""Which hooks may look at a bypass file. The file opens each of them alike, whichever one it was written for."""

import os
from contextlib import suppress

from gatewatch.control.hook_scripts import script_of
from gatewatch.control.plan import Context
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import session_view
from gatewatch.system.files import read_regular

Readers = list[tuple[Session, HookDef]]
_LONGEST_SCRIPT = 1 << 20


def readers(context: Context, owner: Session, granted: HookDef, token: str) -> Readers:
    """The granted hook too, in each live session that has it."""
    script, name = script_of(granted, owner.project, context.paths.home), os.path.basename(token)

    def reads(session: Session, hook: HookDef) -> bool:
        if context.config.token_of(hook, session.project) == token:
            return True
        if token.startswith(owner.project + "/") and not f"{session.project}/".startswith(owner.project + "/"):
            return False
        own = script_of(hook, session.project, context.paths.home)
        same = (hook.source, hook.command) == (granted.source, granted.command) or (bool(own) and own == script)
        return same or name in hook.command or _mentions(own, name)

    sessions = [session for session in context.snapshot.sessions if session.alive or session.id == owner.id]
    # A container whose files cannot be read may see it.
    sessions = [each for each in sessions if not (view := session_view(each)).root or view.shares(token)]
    return [(each, hook) for each in sessions for hook in each.setup.hooks if not hook.skipped and reads(each, hook)]


def _mentions(script: str, name: str) -> bool:
    """In its own text, or in a file beside it that it names, such as a library."""
    with suppress(OSError, ValueError):
        text, folder = _text(script), os.path.dirname(script)
        named = [each for each in os.listdir(folder) if os.fsencode(os.path.splitext(each)[0]) in text]
        return any(os.fsencode(name) in each for each in (text, *(_text(f"{folder}/{each}") for each in named)))
    return False


def _text(path: str) -> bytes:
    with suppress(OSError, ValueError):
        return read_regular(path, _LONGEST_SCRIPT)
    return b""
