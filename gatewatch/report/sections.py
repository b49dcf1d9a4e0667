"""The report as titled tables of words, which each format then lays out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from gatewatch.model.hosts import host_label
from gatewatch.model.session import UNCHECKED, short_id
from gatewatch.report.model import Report, SessionReport, TimelineEntry
from gatewatch.text import one_line, plural, short_count
from gatewatch.times import local_time, short_duration


class Section(NamedTuple):
    title: str
    headers: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]


class _Hosted(Protocol):
    @property
    def host(self) -> str | None: ...


def _by_host(report: Report, section: Section, sources: Sequence[_Hosted]) -> Section:
    """With a column for the host of each row's source, if there are several."""
    if not report.several_hosts:
        return section
    rows = [(host_label(source.host), *row) for source, row in zip(sources, section.rows, strict=True)]
    return Section(section.title, ("Host", *section.headers), rows)


def tokens(count: int) -> str:
    return f"{short_count(count)} tokens"


def when(report: Report, time: float) -> str:
    return local_time(time, "%a %H:%M" if report.until - time < 6 * 86400 else "%Y-%m-%d %H:%M")


def period(report: Report) -> str:
    return f"Since {when(report, report.since)} ({short_duration(report.until - report.since)})"


def summary(report: Report) -> Section:
    """Each outcome, worst first, with what its sessions lost to gates."""
    groups: dict[str, list[SessionReport]] = {}
    for session in report.sessions:
        groups.setdefault(session.outcome, []).append(session)
    rows = []
    for outcome, sessions in (groups | {"all": report.sessions}).items() if groups else ():
        seconds, spent = sum(each.seconds_lost for each in sessions), sum(each.tokens_lost for each in sessions)
        losses = (short_duration(seconds), short_count(spent)) if seconds or spent else ("-", "-")
        rows.append((outcome, f"{len(sessions):,}", *losses))
    return Section("Summary", ("Outcome", "Sessions", "Time lost", "Tokens lost"), rows)


def headline(report: Report, quoted: Callable[[str], str] = str) -> str:
    if lacking := ", ".join(quoted(host_label(gap.host)) for gap in report.missing_hosts):
        quiet = "" if report.sessions else " No active session is known."
        return f"{period(report)}. Incomplete for {lacking}.{quiet}"
    return f"{period(report)}." + ("" if report.sessions else " No session was active.")


def missing_hosts(report: Report) -> list[Section]:
    rows = [(host_label(gap.host), one_line(gap.why, 400)) for gap in report.missing_hosts]
    return [Section("Missing hosts", ("Host", "Why"), rows)] if rows else []


def every_section(report: Report) -> list[Section]:
    return [*missing_hosts(report), summary(report), *session_sections(report), *night_sections(report)]


def lost(session: SessionReport) -> str:
    if not session.seconds_lost and not session.tokens_lost:
        return "-"
    return f"{short_duration(session.seconds_lost)}, {short_count(session.tokens_lost)}"


def session_sections(report: Report) -> list[Section]:
    trouble = [each for each in report.sessions if each.outcome not in ("working", "finished")]
    why = [(s.outcome, s.heading, short_id(s.id), when(report, s.last_activity), s.summary) for s in trouble]
    headers = ("Outcome", "Session", "Id", "Last active", "Why")
    found = [_by_host(report, Section("Stuck or unfinished", headers, why), trouble)]
    for title, outcome in (("Finished", "finished"), ("Still working", "working")):
        calm = [each for each in report.sessions if each.outcome == outcome]
        rows = [(s.heading, short_id(s.id), when(report, s.last_activity), lost(s)) for s in calm]
        found.append(_by_host(report, Section(title, ("Session", "Id", "Last active", "Lost to gates"), rows), calm))
    return found


def night_sections(report: Report) -> list[Section]:
    unchecked = [(when(report, t.time), t.title, short_id(t.session), UNCHECKED[t.cause]) for t in report.unchecked]
    gates = [
        (
            f"{g.event} {g.label}",
            g.projects[0].rpartition("/")[2] if len(g.projects) == 1 else plural(len(g.projects), "project"),
            f"{plural(g.refusals, 'block')} in {plural(g.sessions, 'session')}",
            short_duration(g.seconds),
            tokens(g.tokens),
        )
        for g in report.gates
    ]
    interventions = [
        (when(report, i.time), f"{i.action} {i.target}".strip(), i.where or "-", i.result, i.actor)
        for i in report.interventions
    ]
    outages = [
        (
            when(report, o.since),
            o.supervisor,
            o.health,
            short_duration((o.until or report.until) - o.since) + ("" if o.until else ", not over"),
            o.detail,
        )
        for o in report.outages
    ]
    found = [
        Section("Turns that were never checked", ("Ended", "Session", "Id", "Because"), unchecked),
        Section("Lost to gates", ("Gate", "Project", "Blocks", "Time", "Tokens"), gates),
        Section("Interventions", ("Time", "Action", "Session", "Result", "By"), interventions),
        Section("Outages", ("Began", "Supervisor", "Health", "Lasted", "Seen"), outages),
    ]
    sources: list[Sequence[_Hosted]] = [report.unchecked, report.gates, report.interventions, report.outages]
    return [_by_host(report, *pair) for pair in zip(found, sources, strict=True)]


def timeline_title(report: Report, session: SessionReport) -> str:
    where = f" on {host_label(session.host)}" if report.several_hosts else ""
    return f"{session.title}{where} ({session.outcome})"


def timeline_row(report: Report, entry: TimelineEntry) -> tuple[str, str, str]:
    return when(report, entry.time), entry.kind, entry.text
