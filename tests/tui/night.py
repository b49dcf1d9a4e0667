"""A hand-built night, at a fixed time."""

from msgspec.structs import replace

from gatewatch.agents.registry import driver_of
from gatewatch.config import Config
from gatewatch.model.finding import SEVERITY, Finding
from gatewatch.model.gate import Gate
from gatewatch.model.grants import Grant
from gatewatch.model.process import Process
from gatewatch.model.session import Cap, Session, Subagent, Turn
from gatewatch.model.setup import HookDef, Setup
from gatewatch.model.snapshot import GateSummary, Incident, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.paths import Paths

NOW = 1_798_167_720.0


def gate(event, label, streak, message, **more):
    command = f"./hooks/{label}"
    definition = HookDef(event, command, command, "/home/dev/shop/.claude/settings.json", "project")
    counts = {"blocks": streak, "streak": streak, "max_streak": streak, "blocking": bool(streak)}
    return Gate(
        f"{event}:{label}", event, command, label, "named", definition=definition, message=message, **counts, **more
    )


def finding(kind, explanation, minutes, held=None, **more):
    gates = [held.key] if held else []
    return Finding(
        kind,
        SEVERITY[kind],
        f"{held.label} has blocked {held.streak} times in a row." if held else "It needs an answer.",
        explanation,
        "Fix the hook, or bypass it.",
        since=NOW - minutes * 60,
        gates=gates,
        **more,
    )


def session(project, name, state="working", **more):
    defaults = {
        "process": Process(4121, 1.0, 3.0, 212_000_000, tmux="0:2.1") if state not in ("ended", "died") else None,
        "last_activity": NOW - 300,
        "activity": {int(NOW // 60) - back: back * len(name) % 7 for back in range(30)},
        "turn": Turn(1, NOW - 3600, tokens=48_000),
        "config_dir": "/home/dev/.claude",
        "setup": Setup(tuple(each.definition for each in more.get("gates", ()))),
        "resume_command": ("claude", "--resume", name),
    }
    return offered(Session(f"{name}-0000", "claude-code", f"/home/dev/{project}", name, state, **(defaults | more)))


def offered(session):
    """By its real driver."""
    driver_of(Paths.from_env({"HOME": "/home/dev"}), Config(), session).add_offers(session)
    return session


def bypass(**changes):
    return replace(Grant("g1", "bypass", "theme-0000", "lint.sh", NOW - 150, NOW + 450, result="applied"), **changes)


def night():
    review = gate(
        "Stop",
        "review.sh",
        31,
        "Review is not recorded for the edited files",
        passes=4,
        mean_seconds=0.042,
        max_seconds=1.3,
    )
    guard = gate("PreToolUse", "supervisor.sh", 9, "The supervisor is unreachable", tools=["Bash"])
    storm = "The agent runs a tool between tries, which resets the cap."
    locked = [finding("lockout", "The agent cannot get past it.", 14, guard)]
    helper = Subagent("a1", "Check the colours", "working", Cap(), Turn(), [], NOW, {})
    sessions = [
        session(
            "shop",
            "checkout",
            gates=[review, gate("PreToolUse", "lint.sh", 0, "")],
            cap=Cap(1, 8),
            findings=[finding("stop-storm", storm, 48, review, tokens=1_900_000)],
            turn=Turn(2, NOW - 3600, 2, 4, ["let me try again", "same error"], 2_100_000),
        ),
        session("api", "migrate", gates=[guard], findings=locked),
        session("api", "seed", gates=[guard], findings=locked),
        session(
            "docs",
            "links",
            "waiting",
            findings=[finding("waiting", "It waits at a prompt.", 240, subject="approve: npm test")],
        ),
        session("infra", "backup", "died"),
        session("web", "theme", subagents=[helper]),
        session("web", "fonts", "ended", activity={}),
    ]
    held = [("migrate-0000", guard.key), ("seed-0000", guard.key)]
    summary = "supervisor.sh blocks 2 sessions since 02:48. Its daemon does not answer."
    return Snapshot(
        NOW,
        sessions,
        older=12,
        gates=[
            GateSummary(
                "a",
                "PreToolUse",
                guard.hook,
                guard.label,
                guard.definition,
                held,
                2,
                False,
                18,
                9,
                message=guard.message,
            ),
            GateSummary(
                "b",
                "Stop",
                review.hook,
                review.label,
                review.definition,
                [("checkout-0000", review.key)],
                1,
                False,
                31,
                31,
                0,
                4,
                0.042,
                1.3,
            ),
        ],
        incidents=[
            Incident("i", "supervisor-down", "stuck", summary, NOW - 840, list(dict(held)), held, supervisor="warden")
        ],
        searched=["/home/dev/.claude"],
        grants=[bypass()],
        supervisors=[Supervisor("warden", "down", NOW - 840, list(dict(held)))],
    )
