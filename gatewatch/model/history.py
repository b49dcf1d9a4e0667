"""What is asked of the refusal history, and what it answers."""

from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.events import RefusalKind
from gatewatch.model.hosts import host_label
from gatewatch.model.refusal import Episode, Outcome, Refusal

Facet = Literal["project", "session", "kind", "tool", "hook", "unnamed", "wording", "called"]
"""A `project` takes in its worktrees. `called` is any part of a hook's command or of its gate's name."""


class Share(Struct, frozen=True):
    """The sessions that a host answers for, where another host has some of them too."""

    sessions: tuple[str, ...] = ()
    only: bool = False
    """These alone. Otherwise all but these."""


class Filter(Struct, frozen=True):
    since: float | None = None
    until: float | None = None
    words: str = ""
    """Each must begin a word of the message, the call, the tool, the hook or the names; each `!word` must not."""
    text: str = ""
    """Must occur as it is, but for case, in the message, the call or the names."""
    facets: tuple[tuple[Facet, tuple[str, ...]], ...] = ()
    """Each facet must have one of its values."""
    by_names: bool = True
    """Whether the names are searched: the gate's, and the session's task, repository and branch."""
    share: Share = Share()

    def having(self, facet: Facet, *values: str) -> "Filter":
        return replace(self, facets=(*self.without(facet).facets, (facet, values)))

    def unless_named(self, *kinds: str) -> "Filter":
        """Leave these kinds out, unless the filter chooses kinds itself."""
        if any(facet == "kind" for facet, _ in self.facets):
            return self
        return self.having("kind", *(kind for kind in get_args(RefusalKind) if kind not in kinds))

    def without(self, *facets: Facet) -> "Filter":
        return replace(self, facets=tuple(pair for pair in self.facets if pair[0] not in facets))


class Place(Struct, array_like=True):
    """Where a refusal is in its host's history."""

    time: float
    seq: str
    """As text, since a link caps numbers below it."""


class Period(Struct, frozen=True):
    start: float
    end: float


MOST_BARS = 120


class Histogram(Struct, frozen=True):
    start: float = 0.0
    end: float = 0.0
    bars: tuple[int, ...] = ()
    total: int = 0


class Cost(Struct):
    """The measured cost of one message or one gate."""

    key: str
    latest: Refusal
    wording: str
    refusals: int
    sessions: int
    episodes: int
    """The sample size."""
    attempts: float
    """Mean over its episodes, from its first refusal on, that one included."""
    most_attempts: int
    tokens: int
    seconds: float
    got_through: int
    hosts: tuple[str | None, ...] = (None,)
    """Those whose refusals it adds up. None is this machine."""

    @property
    def where(self) -> str:
        return ", ".join(map(host_label, self.hosts))

    @property
    def project(self) -> str:
        """The one project that a gate belongs to, if it does."""
        return self.latest.shared_project if self.key.endswith(f" {self.latest.shared_project}") else ""


LEFT_OUT = {
    "messages": "People's own rejections and the output of git hooks are no gate's messages.",
    "gates": "People's own rejections are no gate's.",
}
"""Why a ranking can be empty though refusals match."""

WORDS: dict[Outcome, str] = {
    "got-through": "got through by another spelling",
    "gave-up": "gave up",
    "alternative": "took the alternative",
    "passed": "passed later",
    "bypassed": "bypassed by the operator",
    "overridden": "overridden by the client's cap",
    "interrupted": "interrupted",
    "cut-off": "the record ends while refused",
    "ran": "the call had already run",
    "open": "still going on",
}


class EpisodeReport(Struct):
    episode: Episode
    project: str
    tokens: int
    seconds: float
    host: str | None = None
    """None for this machine."""
    time: float = 0.0
    """Of its latest refusal."""


_SKELETON = {
    "scope": "<Scope: which calls or paths are refused, so that no other spelling is worth a try>",
    "reason": "because <reason: what the rule protects>.",
    "alternative": "Instead, <alternative: one thing that is allowed, or whom to ask>.",
}


class Flag(Struct, frozen=True):
    kind: Literal["empty-reason", "unrecorded-reason", "bare-rule-name", "contradiction"]
    detail: str


class Grade(Struct):
    scope: bool
    reason: bool
    alternative: bool
    flags: list[Flag]

    @property
    def graded(self) -> bool:
        """False if the record does not hold the message, so that its parts are unknown."""
        return all(flag.kind != "unrecorded-reason" for flag in self.flags)

    @property
    def score(self) -> int:
        return self.scope + self.reason + self.alternative

    @property
    def missing(self) -> list[str]:
        return [part for part in _SKELETON if not getattr(self, part)]

    @property
    def summary(self) -> str:
        """`1/3: has scope; lacks reason, alternative`."""
        if not self.graded:
            return "not graded"
        present = [part for part in _SKELETON if getattr(self, part)]
        lists = (f"{verb} {', '.join(parts)}" for verb, parts in (("has", present), ("lacks", self.missing)) if parts)
        return f"{self.score}/3: {'; '.join(lists)}"

    @property
    def skeleton(self) -> str:
        """A rewrite to fill in; empty if none is needed."""
        if not self.graded or not (self.missing or self.flags):
            return ""
        scope, reason, alternative = _SKELETON.values()
        if self.scope and not self.flags:
            scope = "<Its scope, as now>"
        if self.reason:
            reason = "because <its reason, as now>."
        if self.alternative:
            alternative = "<Its alternative, as now>."
        return f"{scope}, {reason} {alternative}"
