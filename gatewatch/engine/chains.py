"""Finds out which clients were started by a hook, and of which session."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import psutil

from gatewatch.collectors.hook_text import hook_text
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.config import Config
from gatewatch.detect.recursion import Link, culprit, is_recursion, topmost_attached, with_recursion
from gatewatch.detect.running_hooks import runs_hook
from gatewatch.detect.status_word import worst_first
from gatewatch.engine.judge import Found
from gatewatch.events import Prompt
from gatewatch.masking import mask
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import FileView, session_view
from gatewatch.system.processes import UNREADABLE, command_line

_GAP = 30.0
"""The longest pause between one client of a detached chain and the next."""
_OPENING = 12
"""How much of a prompt must be in a hook's text. The rest may be filled in as the hook runs."""
_TEXTS_KEPT = 10.0
_LONGEST = 1000
_LOOP = re.compile(r"\b(?:for|while|until|xargs|forEach)\b")


class Chains:
    def __init__(self, config: Config, home: str) -> None:
        self.config, self._home = config, home
        self._seen: dict[str, tuple[int, Link | None]] = {}
        """What the process of a session showed, which is remembered after it has gone."""
        self._openings: dict[str, str] = {}
        self._starters: dict[tuple[str, tuple[HookDef, ...], FileView], list[tuple[HookDef, str]]] = {}
        self._read_at = 0.0
        self._holders: dict[tuple[str, str], tuple[str, float]] = {}
        self._sessions: dict[str, Session] = {}

    def mark(self, sessions: list[Session], presences: Mapping[str, Found], now: float) -> list[Session]:
        """The same list, unless there is a recursion to show."""
        current = [each for each in sessions if each.alive or now - each.last_activity < _GAP]
        if not current:
            self._seen, self._openings, self._holders, self._sessions = {}, {}, {}, {}
            return sessions
        self._sessions = {session.id: session for session in sessions}
        if abs(now - self._read_at) > _TEXTS_KEPT:
            self._starters, self._read_at = {}, now
            self._seen = dict(list(self._seen.items())[-_LONGEST:])
            self._openings = {key: text for key, text in self._openings.items() if key in self._sessions}
        self._look_at_processes({key: presence for key, (presence, _) in presences.items() if presence.alive})
        marked, holders = dict[str, Session](), dict[tuple[str, str], tuple[str, float]]()
        covered = set[str]()
        for session in sorted(current, key=lambda each: -each.started):
            chain = [] if session.id in covered else list(self._chain(session.id))
            if not (chain and is_recursion(chain)):
                continue
            covered.update(link.child for link in chain)
            hook = culprit(chain)
            if (cause := (hook.event, hook.resolved)) not in holders:
                key, since = holders[cause] = self._holder(cause, chain)
                holder = marked.get(key, self._sessions[key])
                marked[key] = with_recursion(holder, chain, self._sessions, since, self.config)
        self._holders = {
            cause: held for cause, held in holders.items() if cause in self._holders or self._sessions[held[0]].alive
        }
        return sorted((self._sessions | marked).values(), key=worst_first) if marked else sessions

    def _holder(self, cause: tuple[str, str], chain: list[Link]) -> tuple[str, float]:
        """The finding stays with one session, so that a chain raises one alert and not one for each client."""
        if (known := self._holders.get(cause)) and known[0] in self._sessions:
            return known
        top = topmost_attached(chain, self._sessions)
        since = min(self._sessions[link.child].started for link in chain if link.child in self._sessions)
        return top.parent if top else chain[0].child, since

    def _chain(self, key: str) -> Iterator[Link]:
        """A client that keeps no transcript is known only for as long as its link is remembered."""
        met = set[str]()
        while key and key not in met and len(met) < _LONGEST:
            met.add(key)
            link = self._seen.get(key, (0, None))[1]
            link = link or (self._by_prompt(self._sessions[key]) if key in self._sessions else None)
            if link is None:
                return
            yield link
            key = link.parent

    def _look_at_processes(self, live: dict[str, Presence]) -> None:
        pids = {key: (each.client or (0,))[0] for key, each in live.items()}
        clients = {pid: self._sessions[key] for key, pid in pids.items() if pid and key in self._sessions}
        for pid, session in clients.items():
            presence, known = live[session.id], self._seen.get(session.id)
            # Its parent, or its prompt, may turn up later.
            if known is None or known[0] != pid or (known[1] is None and presence.started_by):
                link = _by_ancestry(session.id, pid, clients) or self._by_environment(session, presence.started_by)
                self._seen[session.id] = (pid, link)

    def _by_environment(self, session: Session, starter: str) -> Link | None:
        """For a hook that has let go of its client, as with `nohup`, `setsid` or `&`."""
        if starter in ("", session.id):
            return None
        starters = self._starters_of(self._sessions.get(starter, session))
        if len(starters) > 1:
            opening = self._opening(session)
            starters = [(hook, text) for hook, text in starters if opening and opening in text]
        return Link(session.id, starter, starters[0][0], "environment") if starters else None

    def _by_prompt(self, session: Session) -> Link | None:
        """For a client whose process was not seen. Its parent is the one before it, if nothing else ran meanwhile."""
        if (link := self._made_by(session)) is None:
            return None
        others = [each for each in self._sessions.values() if each.project == session.project and each is not session]
        before = max((each for each in others if each.started < session.started), key=_start, default=None)
        if before is None or not 0 <= session.started - before.last_activity < _GAP:
            return link
        if self._made_by(before) and self._opening(before) != self._opening(session):
            return link  # One run of a hook may start several helpers, each with its own prompt.
        meanwhile = (each for each in others if each.started < before.started < each.last_activity)
        return link if any(meanwhile) else link._replace(parent=before.id)

    def _made_by(self, session: Session) -> Link | None:
        for hook, text in self._starters_of(session):
            if len(opening := self._opening(session)) == _OPENING and opening in text:
                return Link(session.id, "", hook, "prompt", repeats=bool(_LOOP.search(text)))
        return None

    def _starters_of(self, session: Session) -> list[tuple[HookDef, str]]:
        """Its hooks whose text names a client or a client's SDK, each with that text."""
        view = session_view(session)
        key = (session.project, session.setup.hooks, view)
        if key not in self._starters:
            programs = map(re.escape, {name for each in self._sessions.values() for name in each.resume_command[:1]})
            named = re.compile(rf"(?<![\w.-])(?:{'|'.join(programs)})(?:[-_](?:agent|code)[-_]sdk|(?![\w./-]))")
            hooks = (hook for hook in session.setup.hooks if not hook.skipped)
            texts = ((hook, hook_text(hook, session.project, self._home, view)) for hook in hooks)
            self._starters[key] = [(hook, text) for hook, text in texts if named.search(text)]
        return self._starters[key]

    def _opening(self, session: Session) -> str:
        if session.id not in self._openings and session.turn.number and (path := session.files.get("")):
            self._openings[session.id] = ""
            with suppress(OSError):
                prompts = (each.text for each in TranscriptEnd(path, session.format).read() if isinstance(each, Prompt))
                self._openings[session.id] = next(prompts, "").lstrip()[:_OPENING]
        return self._openings.get(session.id, "")


def _start(session: Session) -> float:
    return session.started


def _by_ancestry(key: str, pid: int, clients: dict[int, Session]) -> Link | None:
    with suppress(*UNREADABLE):
        between = [psutil.Process(pid)]
        for above in between[0].parents():
            if parent := clients.get(above.pid):
                lines = [mask(" ".join(command_line(each))) for each in reversed(between)]
                fitting = [hook for line in lines for hook in parent.setup.hooks if runs_hook(line, hook)]
                hook = max(fitting, key=lambda hook: not hook.skipped, default=None)
                through = frozenset(each.pid for each in between)
                return Link(key, parent.id, hook, "ancestry", through) if hook else None
            between.append(above)
    return None
