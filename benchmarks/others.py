"""The history's benchmark, as figures."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import history_scale
from benchmarks.harness import Figure


def history(folder: Path) -> Iterator[Figure]:
    for name, times in history_scale.measure(folder).items():
        measured, baseline = f"{times['large_ms']:.0f} ms", f"{times['small_ms']:.0f} ms"
        target = "" if times["met"] is None else "2x or 100 ms"
        yield Figure(f"200,000 refusals, {name}", measured, baseline, target, times["met"] is not False)
