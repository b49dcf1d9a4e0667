"""Finds the session or gate that the operator means. Where that is unclear, the error lists the candidates."""

import re
from collections.abc import Collection, Iterable

from gatewatch.config import Config
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.labels import hook_label
from gatewatch.errors import GatewatchError
from gatewatch.model.gate import Gate
from gatewatch.model.hosts import host_label
from gatewatch.model.offers import Action
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import one_line

_LISTED = 20


def _with_candidates(problem: str, candidates: Iterable[str]) -> GatewatchError:
    lines = [f"  {one_line(line, 160)}" for line in candidates]
    more = [f"  and {len(lines) - _LISTED} more"] if len(lines) > _LISTED else []
    return GatewatchError("\n".join([problem, *lines[:_LISTED], *more]))


def _session_lines(sessions: list[Session]) -> list[str]:
    return [f"{it.id}  {it.state:7}  {it.title}  {it.branch}  {f'on {it.host}' * bool(it.host)}" for it in sessions]


def find_session(snapshot: Snapshot, text: str) -> Session:
    """By its id or the start of it, its name, or else what it works on. Of namesakes, a live one is meant."""
    if exact := snapshot.session(text):
        return exact
    wanted = text.strip().casefold()
    sessions = snapshot.sessions if wanted else []
    named = [session for session in sessions if wanted in _session_names(session)]
    by_id = [session for session in sessions if session.id.casefold().startswith(wanted)]
    if not named and not by_id:
        named = by_work(sessions, wanted)
    named = [session for session in named if session.alive] or named
    found = list({session.id: session for session in (*by_id, *named)}.values())
    if len(found) == 1:
        return found[0]
    if found:
        raise _with_candidates(f"{text!r} fits {len(found)} sessions; give more of the id:", _session_lines(found))
    none = f"no session fits {text!r}" + " on the hosts that answer" * any(host.down for host in snapshot.hosts)
    if not snapshot.sessions:
        raise GatewatchError(f"{none}; none is live or recent in {', '.join(snapshot.searched)}")
    raise _with_candidates(f"{none}; these are known:", _session_lines(snapshot.sessions))


def _session_names(session: Session) -> list[str]:
    by_folder = f"{session.project.rpartition('/')[2]} · {session.name or session.short_id}"
    return [name.casefold() for name in (session.name, session.title, by_folder)]


def by_work(sessions: list[Session], wanted: str) -> list[Session]:
    """Those in the folder, repository or branch of that name, or else those with these words in their task."""
    found = [session for session in sessions if session.project.rpartition("/")[2].casefold() == wanted]
    found = found or [each for each in sessions if wanted in (each.place.casefold(), each.branch.casefold())]
    if found or re.fullmatch(
        r"(?=.*\d)[0-9a-f-]{6,}|\W*", wanted
    ):  # A task may quote the id of a session that is gone.
        return found
    words = re.compile(rf"(?<![a-z0-9]){re.escape(' '.join(wanted.split()))}(?![a-z0-9])")
    return [session for session in sessions if words.search(session.task.casefold())]


def session_by_id(snapshot: Snapshot, session_id: str) -> Session:
    if session := snapshot.session(session_id):
        return session
    raise GatewatchError(f"session {session_id} is no longer known")


def gate_by_key(session: Session, key: str) -> Gate:
    if gate := session.gate(key):
        return gate
    raise _with_candidates(f"{session.title} no longer has that gate; it has:", map(_gate_line, session.gates))


def _gate_line(gate: Gate) -> str:
    return f"{gate.title}  streak {gate.streak}  {gate.hook or gate.message}"


def _names(gate: Gate) -> list[str]:
    resolved = gate.definition.resolved if gate.definition else ""
    return [name.casefold() for name in (*gate.titles, *gate.names, gate.hook, resolved, gate.key) if name]


def find_gate(session: Session, text: str | None, action: Action | None = "bypass") -> Gate:
    """By a part of its event, label or command. With no text, the one that is stuck."""
    if text is None:
        found = session.holding_gates
        if len(found) > 1 and action and (why_not := session.offers.get(action)):
            raise GatewatchError(why_not)  # Naming one would not help.
        problem = f"no gate is blocking {session.title}"
    else:
        wanted = text.strip().casefold()
        found = [gate for gate in session.gates if wanted in (gate.title.casefold(), gate.label.casefold())]
        found = found or [gate for gate in session.gates if wanted in _names(gate)]
        found = found or [gate for gate in session.gates if wanted and any(wanted in name for name in _names(gate))]
        # One hook may be a gate on several events and in several subagents; the one that blocks is meant.
        if len({gate.definition.resolved if gate.definition else gate.hook or gate.key for gate in found}) == 1:
            found = [gate for gate in found if gate.streak] or found
        problem = f"no gate of {session.title} fits {text!r}"
    if len(found) == 1:
        return found[0]
    if found:
        raise _with_candidates(
            f"{len(found)} gates of {session.title} fit; name one with --gate:", map(_gate_line, found)
        )
    if not session.gates:
        raise GatewatchError(f"{problem}; it has no known gate")
    raise _with_candidates(f"{problem}; name one of these with --gate:", map(_gate_line, session.gates))


def held_alike(snapshot: Snapshot, session: Session, gate: Gate) -> list[tuple[str, str]]:
    """Where this gate blocks now, as session ids with gate keys. A supervisor's incident also has other gates."""
    incidents = [incident for incident in snapshot.incidents if (session.id, gate.key) in incident.gates]
    read_only = {state.name for state in snapshot.hosts if state.read_only}
    reachable = {each.id: each for each in snapshot.sessions if not each.stale and each.host not in read_only}
    return [
        (other.id, key)
        for incident in incidents
        for session_id, key in incident.gates
        if (other := reachable.get(session_id)) and other.alive
        if (twin := other.gate(key)) and twin.streak
        # Another host spells its paths otherwise, and is in the incident only because its gate is the same.
        if (other.host != session.host and not incident.supervisor) or _likeness(twin) == _likeness(gate)
    ]


def _likeness(gate: Gate) -> tuple[str, ...]:
    """A label may fit several hooks of a plugin, and differs with the rule and the project."""
    command = gate.definition.command if gate.definition else gate.hook or gate.message
    return gate.event, hook_label(command), hook_name(command), gate.definition.plugin if gate.definition else ""


def find_supervisor(config: Config, name: str | None) -> SupervisorConfig:
    by_name = {supervisor.name: supervisor for supervisor in config.supervisor}
    return by_name[supervisor_name(by_name, name)]


def supervisor_name(known: Collection[str], name: str | None) -> str:
    """With no name, the only one."""
    if len(found := [each for each in known if name in (None, each)]) == 1:
        return found[0]
    if not known:
        raise GatewatchError("no [[supervisor]] is configured; `gatewatch supervisor add` writes one, as `c` does")
    names = ", ".join(known)
    raise GatewatchError(f"no supervisor is called {name!r}; use one of {names}" if name else f"name one of {names}")


def host_of_supervisor(snapshot: Snapshot, name: str, usual: str | None) -> str | None:
    """The usual host if it has one of that name, or else the only host that does."""
    hosts = [each.host for each in snapshot.supervisors if each.name == name]
    if usual in hosts or not hosts:
        return usual
    if len(hosts) > 1:
        raise GatewatchError(f"{name} runs on {', '.join(map(host_label, hosts))}; name one with --host")
    return hosts[0]
