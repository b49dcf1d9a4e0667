"""One gate of one session, as table columns and in words."""

from collections.abc import Callable
from typing import Any

from gatewatch.model.gate import Gate
from gatewatch.model.session import short_id
from gatewatch.model.setup import HookDef
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.hosts.wording import STALE
from gatewatch.tui.next_step import Keys
from gatewatch.tui.spans import Hanging, Line, Paragraph, Span, Tone, field, joined
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.wording import Home, latency, number, running_for, source_of

_ATTRIBUTIONS = {
    "inferred": "Inferred: it is the only configured hook that can match.",
    "unknown": "Unknown: the client does not say which hook refused. A test or the shim's log can tell.",
}


def gate_state(gate: Gate, now: float) -> Span:
    if seconds := running_for(gate, now):
        return Span(f"RUNS {short_duration(seconds)}", "attention")
    if gate.streak and gate.expected:
        return Span("expected", "muted")
    if gate.streak:
        return Span("BLOCKING", "stuck") if gate.blocking else Span("refused", "muted")
    if gate.crash_streak:
        return Span("CRASHING", "attention")
    if gate.last_bypass > gate.last_pass:
        return Span("bypassed", "attention")
    if gate.definition and gate.definition.skipped:
        return Span("not run", "attention")
    return Span("passing", "ok") if gate.last_pass or gate.passes else Span("quiet", "muted")


def count(title: str, value: Callable[[Any], int | None], drop: int, tone: Tone = "plain") -> Column[Any]:
    def cell(row: object) -> Span:
        return number(value(row), tone)

    return Column(title, cell, len(title), right=True, drop=drop, sort=lambda row: value(row) or 0)


def gate_columns(now: Callable[[], float], stale: Callable[[], bool]) -> list[Column[Gate]]:
    def name(gate: Gate) -> Line:
        return [gate.label, Span(f" (subagent {short_id(gate.subagent)})" if gate.subagent else "", "muted")]

    return [
        Column("STATE", lambda gate: STALE if stale() else gate_state(gate, now()), 9),
        Column("EVENT", lambda gate: Span(gate.event, "muted"), 10, grow=1, most=18, claim=18),
        Column("HOOK", name, 16, grow=3, claim=48),
        count("STREAK", lambda gate: gate.streak, 0),
        count("LONGEST", lambda gate: gate.max_streak, 1),
        count("BLOCKS", lambda gate: gate.blocks, 0),
        count("CRASHES", lambda gate: gate.crashes, 2),
        count("PASSES", lambda gate: gate.passes, 3),
        Column(
            "MEAN",
            lambda gate: latency(gate.mean_seconds),
            6,
            right=True,
            drop=4,
            sort=lambda gate: gate.mean_seconds or 0,
        ),
        Column("KNOWN AS", lambda gate: Span(gate.attribution, "muted"), 8, drop=5),
    ]


def definition_lines(hook: str | None, definition: HookDef | None, home: Home, project: str = "") -> list[Hanging]:
    lines = [field("Hook", hook)] if hook else []
    if definition:
        matcher = f"matcher {definition.matcher}" if definition.matcher else ""
        form = f"{definition.form} form" if definition.form != "shell" else ""
        lines.append(field("From", joined([source_of(definition, home, project), matcher, form])))
        if definition.skipped:
            lines.append(field("Not run", Span(definition.skipped, "attention")))
    return lines


def timing_lines(passes: int | None, mean: float | None, longest: float | None) -> list[Paragraph]:
    if passes is None:
        return []
    times = [
        [latency(value), Span(word)]
        for value, word in ((mean, " on average"), (longest, " at most"))
        if value is not None
    ]
    return [field("Calls", joined([plural(passes, "pass", "passes"), *times]))]


def gate_lines(gate: Gate, keys: Keys) -> list[Paragraph]:
    lines: list[Paragraph] = []
    if gate.found_by_failure:
        lines.append(field("Identity", "Inferred: the client says only that this hook failed when the gate refused."))
    elif gate.found_by_test:
        lines.append(field("Identity", "Inferred: when the candidates were tested, it alone gave this refusal."))
    elif gate.attribution in _ATTRIBUTIONS:
        lines.append(field("Identity", keys.reword(_ATTRIBUTIONS[gate.attribution])))
    if gate.recipe:
        lines.append(field("Recipe", joined([gate.recipe, gate.progress])))
    return lines + timing_lines(gate.passes, gate.mean_seconds, gate.max_seconds)
