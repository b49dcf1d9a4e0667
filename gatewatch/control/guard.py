"""Tells whether a watched agent is the one who asks.

This stops an agent from helping itself. It is no boundary against a hostile process of the same user.
"""

import os
import re
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path

import psutil

from gatewatch.agents.registry import AGENTS, drivers
from gatewatch.collectors.base import Collector
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.config.load import load_config
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.events import Refused, Thread, ToolCall, ToolResult
from gatewatch.model.session import short_id
from gatewatch.paths import Paths

_JUST_FINISHED = 60.0
_LONGEST_CALL = 600.0
"""A transcript that has been silent for longer is read only if its session is seen to be alive."""
_LATEST_BYTES = 512 << 10


def _collectors(context: Context) -> list[Collector]:
    """No flag hides a folder that is the default, that the usual config names, or that has the shim."""
    paths, usual, found = context.paths, Paths.from_env(), list[Collector]()
    configs = [(paths.config_file, context.config)]
    with suppress(GatewatchError):
        configs.append((usual.config_file, load_config(usual.config_file)))
    for driver in drivers(paths, context.config):
        agent = driver.agent
        folders = {*paths.folders(agent), *usual.folders(agent), paths.home / agent.default_dir}
        for file, config in configs:
            folders.update(file.parent / os.path.expanduser(name) for name in config.sources.folders(agent))
        found += map(driver.collector, {*folders, *driver.installed_folders()})
    return found


def calling_agent(context: Context) -> str | None:
    """The session whose id this process has inherited, or from whose process it descends.

    Where only the client is known, its name.
    """
    collectors, sessions = _collectors(context), context.snapshot.sessions
    processes = {session.id: session.process for session in sessions}
    presences = [collector.presences() for collector in collectors]
    for presence in chain.from_iterable(presences):
        processes[presence.session] = presence.process or processes.get(presence.session)
    for named in filter(None, (os.environ.get(name) for agent in AGENTS for name in agent.session_env)):
        if named in processes or _was_watched(context, collectors, named):
            return named
    lineage = {os.environ.get(agent.pid_env) for agent in AGENTS} | {
        str(each.pid) for each in psutil.Process().parents()
    }
    if tied := next((session for session, each in processes.items() if each and str(each.pid) in lineage), None):
        return tied
    marked = {agent.name for agent in AGENTS if os.environ.get(agent.shell_env)}
    for collector, present in zip(collectors, presences, strict=True):
        clients = {str(presence.witness[0]) for presence in present if presence.witness}
        if clients & lineage or (collector.agent in marked and any(collector.transcripts())):
            return collector.agent
    return None


def caller_in_words(caller: str) -> str:
    """What `calling_agent` gave."""
    client = next((agent for agent in AGENTS if agent.name == caller), None)
    return f"a session of {client.title}" if client else f"agent session {short_id(caller)}"


def _was_watched(context: Context, collectors: list[Collector], session: str) -> bool:
    with suppress(sqlite3.Error, UnicodeError):
        if context.db.execute("SELECT 1 FROM files WHERE sessions = ?", (session,)).fetchone():
            return True
    # A transcript has its session's id, or the start of it, at the end of its name or as its folder's.
    endings = (session, f"-{session[:8]}")
    files = (Path(path) for collector in collectors for path in collector.transcripts())
    return any(file.stem.endswith(endings) or file.parent.name == session for file in files)


def asking_agent(context: Context, action: str, piped: bool) -> str | None:
    """The session whose running or just-finished tool call asks for `action`, as it would through tmux or `at`.

    `piped`: the answer comes from a pipe and not from `--yes`, so only a call that feeds one counts.
    """
    # A note to a session at rest is planned as a resume.
    words = ("resume", "note") if action == "resume" else (action.removeprefix("supervisor-"),)
    return _agent_whose_call(
        context, lambda call: not call.path and any(names_action(call.input, word, piped) for word in words)
    )


def writing_agent(context: Context, file: Path) -> str | None:
    """The session whose running or just-finished tool call writes `file`, or names it in a command."""
    real = os.path.realpath(file)

    def writes(call: ToolCall) -> bool:
        if call.path:
            named = (os.path.join(call.cwd, os.path.expanduser(path)) for path in (call.path, *call.other_paths))
            return call.writes and any("\0" not in path and os.path.realpath(path) == real for path in named)
        text = re.sub(r"""["'\\]""", "", call.input)
        return any(path.name in text and path.parent.name in f"{text} {call.cwd}" for path in (file, Path(real)))

    return _agent_whose_call(context, writes)


def _agent_whose_call(context: Context, fits: Callable[[ToolCall], bool]) -> str | None:
    now = time.time()
    alive = {path for session in context.snapshot.sessions if session.alive for path in session.files.values()}
    known = {path: session.format for session in context.snapshot.sessions for path in session.files.values()}
    known |= {path: collector.format.name for collector in _collectors(context) for path in collector.transcripts()}
    for path, format_name in known.items():
        with suppress(OSError):
            if path in alive or now - os.path.getmtime(path) < _LONGEST_CALL:
                for session, call in _current_calls(TranscriptEnd(path, format_name, _LATEST_BYTES), now):
                    if fits(call):
                        return session
    return None


def _current_calls(end: TranscriptEnd, now: float) -> list[tuple[str, ToolCall]]:
    """A refused call never ran, so a locked-out agent's tries do not stand in the operator's way."""
    session, calls = "", dict[str, tuple[str, ToolCall]]()
    for event in end.read():
        if isinstance(event, Thread):
            session = event.session
        elif isinstance(event, ToolCall):
            calls[event.id] = (session, event)
        elif (isinstance(event, Refused) and not (event.event or "").startswith("Post")) or (
            isinstance(event, ToolResult) and (not event.ran or now - event.time > _JUST_FINISHED)
        ):
            calls.pop(event.call, None)
    return list(calls.values())


def names_action(command: str, word: str, piped: bool = False) -> bool:
    """Quoting is ignored, since the request is mostly an argument of another program."""
    text = re.sub(r"""["'\\]""", "", command.replace("\\\n", " "))
    action, rest = rf"[\s,](?:--)?{re.escape(word)}(?![\w-])", r"[^\n;|&]{0,500}?"
    if piped:
        return bool(re.search(rf"\|{rest}gatewatch(?=\s){rest}{action}|gatewatch(?=\s){rest}{action}{rest}<", text))
    by_name = re.search(rf"gatewatch(?=[\s,]){rest}{action}", text)
    return bool(by_name or ("gatewatch" in text and re.search(rf"\$\S+{rest}{action}{rest}\s(?:--yes|-y)\b", text)))
