"""How episodes ended, in the light of the audit trail and of which sessions still run."""

import sqlite3

from msgspec import Struct

from gatewatch.history.filters import Filter, matching
from gatewatch.model.refusal import Episode, Outcome
from gatewatch.model.snapshot import Snapshot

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

# A transcript does not show a bypass. The audit trail has each call that a shim let through; for a grant
# of another sort it has only the start and the end. The margins allow for logs kept in whole seconds.
OUTCOME = """
CASE WHEN episodes.outcome IN ('got-through', 'passed', 'alternative')
    AND (episodes.outcome != 'alternative' OR episodes.ending != '')
    AND EXISTS (
        SELECT 1 FROM audit AS opened
        WHERE opened.action IN ('bypass', 'disable') AND opened.result IN ('pending', 'applied')
        AND opened.time <= episodes.ended + 1 AND (opened.session = '' OR instr(opened.session, episodes.session))
        AND NOT EXISTS (
            SELECT 1 FROM audit AS closed
            WHERE closed.grant_id = opened.grant_id AND closed.action = 'close' AND closed.time < episodes.started
        )
    )
    AND EXISTS (SELECT 1 FROM refusals AS held WHERE held.episode = episodes.id AND held.kind = 'hook')
THEN 'bypassed' ELSE episodes.outcome END"""


class Standing(Struct, frozen=True):
    """What is known of sessions beyond their records."""

    busy: frozenset[str] = frozenset()
    capped: frozenset[str] = frozenset()


class EpisodeReport(Struct):
    episode: Episode
    project: str
    tokens: int
    seconds: float


def standing_of(snapshot: Snapshot) -> Standing:
    busy = frozenset(session.id for session in snapshot.sessions if session.state in ("working", "waiting"))
    return Standing(busy, frozenset(session.id for session in snapshot.sessions if session.cap.hit))


def episodes(
    db: sqlite3.Connection, wanted: Filter, standing: Standing, limit: int | None = None
) -> list[EpisodeReport]:
    """Those with a refusal that matches, newest first."""
    matches, parameters = matching(db, wanted)
    newest = f"SELECT DISTINCT episode FROM ({matches} ORDER BY 1 DESC LIMIT -1) CROSS JOIN refusals USING (seq)"
    condition = f"id IN ({newest} WHERE episode != '' LIMIT ?)"
    return _reports(db, condition, [*parameters, -1 if limit is None else limit], standing)


def episode(db: sqlite3.Connection, episode_id: str, standing: Standing) -> EpisodeReport | None:
    return next(iter(_reports(db, "id = ?", [episode_id], standing)), None)


def _reports(
    db: sqlite3.Connection, condition: str, parameters: list[object], standing: Standing
) -> list[EpisodeReport]:
    columns = ", ".join(OUTCOME if name == "outcome" else f"episodes.{name}" for name in Episode.__struct_fields__)
    rows = db.execute(
        f"""SELECT {columns}, project, sum(tokens), sum(seconds)
        FROM episodes CROSS JOIN refusals ON refusals.episode = episodes.id
        WHERE episodes.{condition} GROUP BY episodes.id ORDER BY started DESC, episodes.id""",
        parameters,
    )
    return [EpisodeReport(_as_it_stands(Episode(*row[:-3]), standing), *row[-3:]) for row in rows]


def _as_it_stands(episode: Episode, standing: Standing) -> Episode:
    if not episode.settled and episode.session in standing.busy:
        episode.outcome = "open"
    elif episode.outcome == "open":
        capped = episode.session in standing.capped and not episode.spellings
        episode.outcome = "overridden" if capped else "cut-off"
    return episode
