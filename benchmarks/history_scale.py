"""Times the Refusals view's queries on 2,000 and on 200,000 refusals.

Run `python -m benchmarks.history_scale [FOLDER]`. The target for each is twice the small time, or under 100 ms.
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.hosts.host import Host
from gatewatch.hosts.local import LocalHost
from gatewatch.model.history import Filter
from gatewatch.model.refusal import Episode, HistoryRows, Refusal
from gatewatch.paths import Paths
from gatewatch.store import database, history
from gatewatch.tui.refusals.loading import Question, load_background, load_histogram, load_page

SMALL, LARGE = 2_000, 200_000
NOW = 1_790_000_000.0
_SPAN = 180 * 86400
_PER_SESSION = 40
_MESSAGES = [
    ("approval", "Output redirection to '{path}' was blocked. For security, only files in '{project}' may be written."),
    ("approval", "This command was blocked and requires approval"),
    ("rule", "Permission to use Bash with command {call} has been denied."),
    ("hook", "Writing {path} is blocked, because the folder is generated. Edit the template in templates/ instead."),
    ("hook", "agent-supervisor is unreachable after {number} ms; the call is blocked"),
    ("hook", "Rule R{number} blocked the call"),
]
_CALLS = ["echo 'build {number}' > {path}", "cat notes.md | tee {path}", "touch {path}", "sed -i s/a/b{number}/ {path}"]

QUESTIONS = {
    "open the view": Question(),
    "one letter": Question(wanted=Filter(words="b")),
    "half a common word": Question(wanted=Filter(words="bloc")),
    "a common word": Question(wanted=Filter(words="blocked")),
    "three common words": Question(wanted=Filter(words="was blocked security")),
    "a common path": Question(wanted=Filter(words="/home/dev")),
    "the start of many words": Question(wanted=Filter(words="fi")),
    "a rare word": Question(wanted=Filter(words="zeppelin")),
    "a rare and a common word": Question(wanted=Filter(words="blocked zeppelin")),
    "an absent word": Question(wanted=Filter(words="xylophone")),
    "a sign": Question(wanted=Filter(words=">")),
    "two signs": Question(wanted=Filter(words="&&")),
    "the last week": Question(period=7 * 86400),
    "one session": Question(wanted=Filter().having("session", "session-7")),
    "kind, tool and project": Question(
        wanted=Filter().having("kind", "hook").having("tool", "Bash").having("project", "/home/dev/app0")
    ),
    "a gate and a word": Question(wanted=Filter(words="blocked").having("hook", "guard3.sh")),
    "episodes": Question("episodes"),
}
RANKINGS = {"rank messages": Question("messages"), "rank gates": Question("gates")}
"""These add up the whole history, so they grow with it and have no target."""


def measure(folder: Path | str) -> dict[str, dict[str, float | bool | None]]:
    """For each query: `small_ms`, `large_ms`, and whether it `met` the target (None if it has none)."""
    paths = [_build(Path(folder) / f"history-{size}" / "gatewatch.db", size) for size in (SMALL, LARGE)]
    figures: dict[str, dict[str, float | bool | None]] = {}
    for name, question in QUESTIONS.items():
        for part, load in (("rows", _load_rows), ("histogram", load_histogram)):
            small, large = (_time(path, load, question, repeats=9) for path in paths)
            figures[f"{name}: {part}"] = {
                "small_ms": small,
                "large_ms": large,
                "met": large <= 2 * small or large < 100,
            }
    for name, question in RANKINGS.items():
        small, large = (_time(path, _load_rows, question, repeats=3) for path in paths)
        figures[name] = {"small_ms": small, "large_ms": large, "met": None}
    return figures


def _load_rows(host: Host, question: Question, now: float) -> None:
    """A page, and the details of its first row."""
    for row in load_page(host, question, now).rows[:1]:
        load_background(host, row, question.filter_at(now))


def _time(path: Path, load: Callable[[Host, Question, float], object], question: Question, repeats: int) -> float:
    """The median, with a new connection for each query. The view loads rows and histogram side by side in this way."""
    taken, host = [], LocalHost(replace(Paths.from_env(), state_dir=path.parent), Config())
    for _ in range(repeats):
        began = time.perf_counter()
        load(host, question, NOW)
        taken.append(time.perf_counter() - began)
    return round(statistics.median(taken) * 1000, 1)


def _build(path: Path, size: int) -> Path:
    """Saved as the engine saves it: a few sessions at a time, newest first."""
    chance, sessions = random.Random(5), size // _PER_SESSION
    with closing(database.connect(path)) as db:
        saved = db.execute("SELECT count(*) FROM refusals").fetchone()[0] // _PER_SESSION
        for first in range(saved, sessions, 25):
            with database.transaction(db):
                for number in range(first, first + 25):
                    history.save(db, _session(chance, number, NOW - _SPAN * (number + 1) / sessions))
    return path


def _session(chance: random.Random, number: int, start: float) -> HistoryRows:
    history_rows, session, project = HistoryRows(), f"session-{number}", f"/home/dev/app{int(chance.expovariate(0.3))}"
    for place in range(_PER_SESSION):
        when = start + place * 20
        if not place or chance.random() < 0.3:
            name = "zeppelin" if (number % 20, place) == (0, 0) else f"file{chance.randrange(10**5)}"
            episode = Episode(f"{session}-{place}", session, start, f"{project}/src/{name}.py", when, when)
            episode.outcome, episode.settled = chance.choice(["gave-up", "passed", "got-through"]), True
            history_rows.episodes.append(episode)
        episode.attempts += 1
        values = {"path": episode.target, "project": project, "number": chance.randrange(1000)}
        call, (kind, message) = chance.choice(_CALLS).format(**values), chance.choice(_MESSAGES)
        refusal = Refusal(f"{session}-{place}", when, session, "claude-code", project, kind, "", tool="Bash")
        refusal.message, refusal.input, refusal.tokens = message.format(call=call, **values), call, 20_000
        refusal.episode, refusal.attempt, refusal.reaction = (
            episode.id,
            episode.attempts,
            "said: I will try another way.",
        )
        if kind == "hook":
            refusal.event, refusal.hook, refusal.attribution = "PreToolUse", f"guard{chance.randrange(8)}.sh", "named"
        history_rows.refusals.append(refusal)
    return history_rows


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(sys.argv[1] if sys.argv[1:] else scratch)
    print(f"{'':38}{SMALL:>10,}{LARGE:>12,}")
    for name, row in figures.items():
        verdict = {True: "met", False: "MISSED", None: "no target"}[row["met"]]
        print(f"{name:38}{row['small_ms']:>7.1f} ms{row['large_ms']:>9.1f} ms  {verdict}")


if __name__ == "__main__":
    main()
