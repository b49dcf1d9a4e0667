"""Snapshots for the rules of alerts and policies."""

from msgspec.structs import replace

from gatewatch.detect.incidents import find_incidents
from gatewatch.model.finding import SEVERITY, Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session, Turn
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Snapshot

START = 1_800_000_000.0
REVIEW = HookDef("Stop", "./review.sh", "./review.sh", "/shop/.claude/settings.json", "project")


def storm(name="a", streak=3, since=START, kind="stop-storm", state="working", ending=None, hook=REVIEW):
    gate = Gate("g", hook.event, hook.command, "review.sh", "named", None, hook, blocks=streak, streak=streak)
    gate.message, gate.last_block = "Review is missing", since
    finding = Finding(kind, SEVERITY[kind], "It blocks.", "Why.", "Act.", f"gatewatch bypass {name}", since=since)
    finding.count, finding.gates = streak, ["g"]
    turn = Turn(1, START - 9, ending=ending)
    return Session(
        name, "claude-code", "/shop", "", state, gates=[gate], turn=turn, findings=[finding], last_activity=since
    )


def after(session, **gate):
    """The same session with its finding gone."""
    return replace(session, findings=[], gates=[replace(session.gates[0], **gate)])


def snapshot(seconds, *sessions, **fields):
    return Snapshot(START + seconds, list(sessions), incidents=find_incidents(sessions), **fields)
