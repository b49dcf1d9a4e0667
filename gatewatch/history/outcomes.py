"""How episodes ended, in the light of the audit trail and of which sessions still run."""

import sqlite3
from collections.abc import Iterable

import orjson
from msgspec import Struct

from gatewatch.history.filters import matching
from gatewatch.hook_events import holding
from gatewatch.model.history import EpisodeReport, Filter
from gatewatch.model.refusal import END_OF_TURN, Episode
from gatewatch.model.snapshot import Snapshot

# A transcript does not show a bypass, but the audit trail does. It has each call that the shim let through; of a grant
# that works in another way it has only the start and the end. The margins allow for times kept in whole seconds.
_GRANTS = "SELECT * FROM audit WHERE action IN ('bypass', 'disable') AND result IN ('pending', 'applied')"
_GRANTED_TO = f"(SELECT session FROM ({_GRANTS}))"
_ENDED = "SELECT session FROM audit WHERE action = 'call' AND result = 'turn ended'"
_AT_A_STOP = " OR ".join(f"detail GLOB '{event}*'" for event in holding("stop"))
OUTCOME = f"""
CASE WHEN (episodes.outcome IN ('got-through', 'passed') OR episodes.outcome = 'alternative' AND episodes.ending != '')
    AND (episodes.session IN {_GRANTED_TO} OR '' IN {_GRANTED_TO})
    AND EXISTS (SELECT 1 FROM refusals AS held WHERE held.episode = episodes.id AND held.kind = 'hook')
    AND EXISTS (
        SELECT 1 FROM ({_GRANTS}) AS given WHERE given.session IN ('', episodes.session) AND CASE
        WHEN EXISTS (SELECT 1 FROM audit WHERE grant_id = given.grant_id AND action = 'call') THEN EXISTS (
            SELECT 1 FROM audit WHERE grant_id = given.grant_id AND result = 'let through'
            AND session = episodes.session AND time BETWEEN episodes.started - 1 AND episodes.ended + 2
            AND ({_AT_A_STOP}) = (episodes.target = '{END_OF_TURN}')
        )
        ELSE given.time <= episodes.ended + 1 AND NOT EXISTS (
            SELECT 1 FROM audit WHERE grant_id = given.grant_id AND action = 'close' AND time < episodes.started
        ) END
    )
THEN 'bypassed'
WHEN episodes.outcome = 'passed' AND episodes.target = '{END_OF_TURN}' AND episodes.session IN ({_ENDED})
    AND EXISTS ({_ENDED} AND session = episodes.session AND time BETWEEN episodes.started - 1 AND episodes.ended + 2)
THEN 'bypassed' ELSE episodes.outcome END"""


class Standing(Struct, frozen=True):
    """What is known of sessions beyond their records."""

    busy: frozenset[str] = frozenset()
    capped: frozenset[str] = frozenset()


def standing_of(snapshot: Snapshot) -> Standing:
    busy = frozenset(session.id for session in snapshot.sessions if session.state in ("working", "waiting"))
    return Standing(busy, frozenset(session.id for session in snapshot.sessions if session.cap.hit))


def episodes(
    db: sqlite3.Connection, wanted: Filter, standing: Standing, limit: int | None = None, offset: int = 0
) -> list[EpisodeReport]:
    """Those with a refusal that matches, newest first."""
    matches, parameters = matching(db, wanted)
    newest = f"SELECT DISTINCT episode FROM ({matches} ORDER BY 1 DESC LIMIT -1) CROSS JOIN refusals USING (seq)"
    # Only those that are stored count, so that a short page is the last.
    condition = f"id IN ({newest} WHERE episode IN (SELECT id FROM episodes) LIMIT ? OFFSET ?)"
    return _reports(db, condition, [*parameters, -1 if limit is None else limit, offset], standing)


def episode(db: sqlite3.Connection, episode_id: str, standing: Standing) -> EpisodeReport | None:
    return next(iter(_reports(db, "id = ?", [episode_id], standing)), None)


def bypassed(db: sqlite3.Connection, episode_ids: Iterable[str]) -> list[str]:
    """Of episodes that seem to have got through, those for which an operator had opened the gate."""
    if not db.execute(_GRANTS).fetchone():
        return []
    query = f"SELECT id FROM episodes WHERE id IN (SELECT value FROM json_each(?)) AND ({OUTCOME}) = 'bypassed'"
    return [episode_id for (episode_id,) in db.execute(query, (orjson.dumps(list(episode_ids)).decode(),))]


def _reports(
    db: sqlite3.Connection, condition: str, parameters: list[object], standing: Standing
) -> list[EpisodeReport]:
    columns = ", ".join(OUTCOME if name == "outcome" else f"episodes.{name}" for name in Episode.__struct_fields__)
    rows = db.execute(
        f"""SELECT {columns}, project, sum(tokens), sum(seconds), max(time)
        FROM episodes CROSS JOIN refusals ON refusals.episode = episodes.id
        WHERE episodes.{condition} GROUP BY episodes.id ORDER BY started DESC, episodes.id""",
        parameters,
    )
    return [
        EpisodeReport(_as_it_stands(Episode(*episode), standing), project, tokens, seconds, time=time)
        for *episode, project, tokens, seconds, time in rows
    ]


def _as_it_stands(episode: Episode, standing: Standing) -> Episode:
    if not episode.settled and episode.session in standing.busy:
        episode.outcome = "open"
    elif episode.outcome == "open":
        capped = episode.session in standing.capped and episode.target == END_OF_TURN
        episode.outcome = "overridden" if capped else "cut-off"
    return episode
