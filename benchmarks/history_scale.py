"""Times the Refusals view's queries on 2,000 and on 200,000 refusals.

Run `python -m benchmarks.history_scale [FOLDER]`. The target for a ranking is 300 ms. For any other it is twice the
small time, or under 100 ms.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from benchmarks.harness import Figure
from benchmarks.history_data import NOW, build
from gatewatch.config import Config
from gatewatch.history import packs
from gatewatch.hosts.host import Host
from gatewatch.hosts.local import LocalHost
from gatewatch.model.history import Filter
from gatewatch.paths import Paths
from gatewatch.store import database
from gatewatch.tui.refusals.loading import Question, load_background, load_histogram, load_page

SMALL, LARGE = 2_000, 200_000
_RANKING_MS = 300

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
RANKINGS = {
    "rank messages": Question("messages"),
    "rank gates": Question("gates"),
    "rank the last month's messages": Question("messages", period=30 * 86400),
    "rank one project's gates": Question("gates", Filter().having("project", "/home/dev/app0")),
    "rank messages with a common word": Question("messages", Filter(words="blocked")),
    "rank gates with a common word": Question("gates", Filter(words="blocked")),
}


def measure(folder: Path | str) -> dict[str, dict[str, float | bool | None]]:
    """For each query: `small_ms`, `large_ms`, and whether it `met` the target (None if it has none)."""
    paths = [build(Path(folder) / f"history-{size}" / "gatewatch.db", size) for size in (SMALL, LARGE)]
    figures: dict[str, dict[str, float | bool | None]] = {}
    for name, question in QUESTIONS.items():
        for part, load in (("rows", _load_rows), ("histogram", load_histogram)):
            small, large = (_time(path, load, question, repeats=5) for path in paths)
            figures[f"{name}: {part}"] = {
                "small_ms": small,
                "large_ms": large,
                "met": large <= 2 * small or large < 100,
            }
    small, large = map(_pack_anew, paths)
    figures["packing them all, once"] = {"small_ms": small, "large_ms": large, "met": None}
    for name, question in RANKINGS.items():
        small, large = (_time(path, _load_rows, question, repeats=5) for path in paths)
        figures[name] = {"small_ms": small, "large_ms": large, "met": large <= _RANKING_MS}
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


def history(folder: Path) -> Iterator[Figure]:
    for name, times in measure(folder).items():
        measured, baseline = f"{times['large_ms']:.0f} ms", f"{times['small_ms']:.0f} ms"
        target = "" if times["met"] is None else f"{_RANKING_MS} ms" if name in RANKINGS else "2x or 100 ms"
        yield Figure(f"200,000 refusals, {name}", measured, baseline, target, times["met"] is not False)


def _pack_anew(path: Path) -> float:
    with closing(database.connect(path)) as db:
        db.execute("DELETE FROM refusal_packs")
        began = time.perf_counter()
        packs.fill(db)
        return round((time.perf_counter() - began) * 1000, 1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        figures = measure(sys.argv[1] if sys.argv[1:] else scratch)
    print(f"{'':38}{SMALL:>10,}{LARGE:>12,}")
    for name, row in figures.items():
        verdict = {True: "met", False: "MISSED", None: "no target"}[row["met"]]
        print(f"{name:38}{row['small_ms']:>7.1f} ms{row['large_ms']:>9.1f} ms  {verdict}")


if __name__ == "__main__":
    main()
