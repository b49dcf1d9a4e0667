"""The choices of the filter dialogs, and how a chosen filter reads."""

from collections.abc import Callable, Iterator

from gatewatch.detect.hook_names import hook_name
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import FacetValues, LatestSessions
from gatewatch.model.history import Cost, Facet, Filter
from gatewatch.model.refusal import Refusal
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import one_line
from gatewatch.times import local_time
from gatewatch.tui.refusals.columns import folder_name
from gatewatch.tui.spans import Line, Span

PERIODS = {
    0: "all time",
    3600: "last hour",
    43200: "last 12h",
    86400: "last 24h",
    604800: "last 7d",
    2592000: "last 30d",
}
DIMENSIONS: dict[str, tuple[Facet, ...]] = {
    "project": ("project",),
    "session": ("session",),
    "gate": ("hook", "unnamed"),
    "tool": ("tool",),
    "kind": ("kind",),
}
_MOST_SESSIONS = 500


def choices(
    inquiry: Inquiry, dimension: str, wanted: Filter, selected: Refusal | None, snapshot: Snapshot
) -> list[tuple[Line, Filter]]:
    """Each value that the history holds, with the filter that choosing it gives. The selected row's comes first."""
    facets = DIMENSIONS[dimension]
    wider = wanted.without(*facets)
    own = (
        {selected.project, selected.session, selected.hook or selected.gate, selected.tool, selected.kind}
        if selected
        else set()
    )
    found = sorted(_values(inquiry, facets, snapshot), key=lambda choice: choice[2] not in own)
    return [*((label, wider.having(facet, value)) for label, facet, value in found), (f"any {dimension}", wider)]


def refusals_of(cost: Cost, grouping: str, wanted: Filter) -> Filter:
    """The filter for the refusals behind a row of a ranking."""
    latest = cost.latest
    if grouping == "messages":
        return wanted.having("wording", cost.wording)
    if latest.kind == "git-hook":
        narrowed = wanted.having("kind", latest.kind).having("project", latest.shared_project)
        return narrowed.having("hook", latest.hook) if latest.hook else narrowed
    if latest.kind != "hook":
        return wanted.having("kind", latest.kind)
    if not latest.hook_command:
        return wanted.having("unnamed", latest.gate)
    narrowed = wanted.having("hook", latest.hook_command)
    return narrowed.having("project", latest.shared_project) if cost.project else narrowed


def chips(wanted: Filter) -> list[Line]:
    shorten: dict[str, Callable[[str], str]] = {
        "project": folder_name,
        "session": short_id,
        "hook": hook_name,
    }
    names = {"hook": "gate", "unnamed": "gate", "wording": "message"}
    return [
        [Span(f"{names.get(facet, facet)} ", "muted"), Span(one_line(shorten.get(facet, str)(values[0]), 24), "accent")]
        for facet, values in wanted.facets
    ]


def _values(inquiry: Inquiry, facets: tuple[Facet, ...], snapshot: Snapshot) -> Iterator[tuple[Line, Facet, str]]:
    if facets == ("session",):
        names = {session.id: session.chosen_name or one_line(session.task, 60) for session in snapshot.sessions}
        for session, project, time in inquiry.ask(LatestSessions(_MOST_SESSIONS)):
            when = Span(local_time(time, "%m-%d %H:%M "), "muted")
            yield [when, f"{short_id(session)} {folder_name(project)} {names.get(session, '')}"], "session", session
        return
    for facet in facets:
        for value in inquiry.ask(FacetValues(facet)):
            label: Line = (
                [f"{hook_name(value)} ", Span(one_line(value), "muted")] if facet == "hook" else one_line(value)
            )
            yield label, facet, value
