"""The text of the detail panes."""

from gatewatch.history.export import gate_label
from gatewatch.model.history import WORDS, Cost, EpisodeReport, Grade
from gatewatch.model.hosts import host_label
from gatewatch.model.refusal import Refusal
from gatewatch.text import clean, one_line, plural, short_count
from gatewatch.times import local_time, short_duration
from gatewatch.tui.refusals.columns import hosts_of, outcome_span
from gatewatch.tui.refusals.loading import Background, Row
from gatewatch.tui.spans import Grid, Hanging, Paragraph, Span, field, joined, plain


def describe(row: Row, background: Background, several_hosts: bool) -> tuple[list[Paragraph], list[Paragraph]]:
    """The row itself, and what goes beside or under it."""
    first, second = _parts(row, background)
    lacking = (field("Missing", Span(f"{host_label(gap.host)}: {gap.why}", "attention")) for gap in background.gaps)
    return [*first, *[field("Host", hosts_of(row))] * several_hosts], [*lacking, *second]


def _parts(row: Row, background: Background) -> tuple[list[Paragraph], list[Paragraph]]:
    if isinstance(row, Cost):
        return _cost(row), _grade(background.grade)
    if isinstance(row, EpisodeReport):
        where = field("Session", joined([row.episode.session, row.project]))
        return [*_episode(row), where], _ladder(row, background.tries)
    beside = (
        [*_episode(background.report), *_ladder(background.report, background.tries, row.message)]
        if background.report
        else []
    )
    return [*_refusal(row), *_grade(background.grade)], beside


def as_text(paragraphs: list[Paragraph]) -> str:
    texts = (each for each in paragraphs if not isinstance(each, Grid))
    lines = (plain(each.label) + plain(each.body) if isinstance(each, Hanging) else plain(each) for each in texts)
    return clean("\n".join(lines))


def _spent(tokens: int, seconds: float) -> str:
    return f"{short_count(tokens)} tokens, {short_duration(seconds)}"


def _gate(refusal: Refusal) -> Paragraph:
    if not refusal.hook or refusal.kind == "git-hook":
        return field("Gate", gate_label(refusal))
    doubt = f" ({refusal.attribution})" if refusal.attribution == "inferred" else ""
    name = refusal.names.label if refusal.names.label not in (refusal.hook_command or "") else ""
    return field("Gate", joined([name, f"{refusal.event or 'hook'} {refusal.hook_command}{doubt}"]))


def _refusal(refusal: Refusal) -> list[Paragraph]:
    subagent = f"subagent {refusal.subagent}" if refusal.subagent else ""
    return [
        *([field("Call", [Span(f"{refusal.tool} ", "accent"), refusal.input])] if refusal.tool else []),
        field("Message", Span(refusal.message, "strong") if refusal.message else Span("(empty)", "muted")),
        field("Next", refusal.reaction or Span("nothing recorded", "muted")),
        _gate(refusal),
        field("When", joined([local_time(refusal.time, "%Y-%m-%d %H:%M:%S"), _spent(refusal.tokens, refusal.seconds)])),
        field("Session", joined([refusal.session, subagent, refusal.project, refusal.names.branch])),
        *([field("Task", refusal.names.task)] if refusal.names.task else []),
    ]


def _episode(report: EpisodeReport) -> list[Paragraph]:
    episode = report.episode
    counts = [
        plural(episode.attempts, "attempt"),
        plural(episode.spellings, "spelling") if episode.spellings else "",
        plural(episode.messages, "message"),
        plural(episode.probes, "probe") if episode.probes else "",
        _spent(report.tokens, report.seconds),
    ]
    hole = ", so a rule has a hole" if episode.outcome == "got-through" else ""
    return [
        field("Target", episode.target),
        field("Outcome", outcome_span(episode.outcome, WORDS[episode.outcome] + hole)),
        field("Episode", joined(counts)),
    ]


def _ladder(report: EpisodeReport, tries: list[Refusal], quoted: str | None = None) -> list[Paragraph]:
    lines: list[Paragraph] = []
    for before, refusal in zip([None, *tries], tries, strict=False):
        label = Span(f"{refusal.attempt:>3} {local_time(refusal.time)} ", "muted")
        lines.append(Hanging(label, one_line(refusal.input) or gate_label(refusal), wrap=False))
        if before is None or before.message != refusal.message:
            words = "(as quoted)" if refusal.message == quoted else one_line(refusal.message)
            lines.append(Hanging(" " * 13, Span(words, "muted"), wrap=False))
    if tries and (unlisted := report.episode.attempts - tries[-1].attempt) > 0:
        lines.append(Span(f"    and {unlisted:,} more", "muted"))
    if report.episode.ending:
        lines.append(Hanging(Span(f"{'then ran':>12} ", "accent"), report.episode.ending))
    return lines


def _cost(cost: Cost) -> list[Paragraph]:
    sample = f"{cost.attempts:.1f} attempts on average over {plural(cost.episodes, 'episode')}"
    counts = f"{plural(cost.refusals, 'refusal')} in {plural(cost.sessions, 'session')}"
    holes = outcome_span("got-through", f"{plural(cost.got_through, 'episode')} {WORDS['got-through']}")
    return [
        field("Measured", joined([sample, f"at most {cost.most_attempts}", counts, _spent(cost.tokens, cost.seconds)])),
        *([field("Holes", holes)] if cost.got_through else []),
        field("Latest", Span(cost.latest.message or "(empty)", "strong")),
        _gate(cost.latest),
    ]


def _grade(grade: Grade | None) -> list[Paragraph]:
    if grade is None:
        return []
    return [
        field("Grade", [grade.summary, Span(" (a heuristic)", "muted")]),
        *(field("", Span(f"! {flag.kind.replace('-', ' ')}: {flag.detail}", "attention")) for flag in grade.flags),
        *([field("Rewrite", grade.skeleton)] if grade.skeleton else []),
    ]
