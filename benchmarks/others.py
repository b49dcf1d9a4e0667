"""The shim's and the history's benchmarks, as figures."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks import history_scale, shim_cost
from benchmarks.harness import Figure


def shim(folder: Path) -> Iterator[Figure]:
    added, check, python = shim_cost.measure()
    measured = f"{1000 * added:.1f} ms, {added / python:.2f}x"
    yield Figure("The shim's cost for a hook call", measured, f"{1000 * python:.1f} ms", "0.5x", added <= python / 2)
    yield Figure(
        "The shim check, beside the hooks of a call", f"{1000 * check:.1f} ms", f"{1000 * python:.1f} ms", "", True
    )


def history(folder: Path) -> Iterator[Figure]:
    for name, times in history_scale.measure(folder).items():
        measured, baseline = f"{times['large_ms']:.0f} ms", f"{times['small_ms']:.0f} ms"
        target = "" if times["met"] is None else "2x or 100 ms"
        yield Figure(f"200,000 refusals, {name}", measured, baseline, target, times["met"] is not False)
