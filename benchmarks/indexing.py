"""Reading a history: cold, warm, and in how much memory."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import corpus
from benchmarks.harness import GATEWATCH, Figure, Run, run, scratch_env

GB = 10**9
_STATUS = [*GATEWATCH, "status", "--all", "--json"]
_PLAIN_LOOP = """
import glob, os, orjson
for path in glob.glob(os.environ["CLAUDE_CONFIG_DIR"] + "/projects/*/*.jsonl"):
    for line in open(path, "rb", 1 << 18):
        orjson.loads(line)
"""


def one_gigabyte(folder: Path) -> Path:
    return corpus.build(folder / "1gb", GB, 5000)


def _cold(folder: Path, config_dir: Path) -> tuple[Run, Run]:
    env = scratch_env(folder / "home", config_dir)
    _cache(config_dir)
    baseline = run([sys.executable, "-c", _PLAIN_LOOP], env)
    _cache(config_dir)
    return run(_STATUS, env), baseline


def _cache(config_dir: Path) -> None:
    """Otherwise whichever side runs first would pay for the disk."""
    buffer = bytearray(1 << 20)
    for path in config_dir.glob("projects/*/*.jsonl"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _against(what: str, seconds: float, baseline: float, most: float) -> Figure:
    ratio = seconds / baseline
    return Figure(what, f"{seconds:.3g} s, {ratio:.2f}x", f"{baseline:.3g} s", f"{most}x", ratio <= most)


def _memory(what: str, measured: Run, baseline: Run) -> Figure:
    megabytes = measured.megabytes
    return Figure(
        f"Peak memory, {what}", f"{megabytes:.0f} MB", f"{baseline.megabytes:.0f} MB", "150 MB", megabytes <= 150
    )


def cold(folder: Path) -> Iterator[Figure]:
    for what, config_dir in (("500", corpus.build(folder / "1gb-few", GB, 500)), ("5,000", one_gigabyte(folder))):
        runs, baselines = zip(*(_cold(folder, config_dir) for _ in range(3)), strict=True)
        seconds = (median(one.seconds for one in side) for side in (runs, baselines))
        yield _against(f"Cold index, 1 GB in {what} sessions", *seconds, most=1.5)
    yield _memory("1 GB", max(runs, key=lambda one: one.megabytes), baselines[0])


def warm(folder: Path) -> Iterator[Figure]:
    for count, config_dir in (("500", corpus.build(folder / "1gb-few", GB, 500)), ("5,000", one_gigabyte(folder))):
        env = scratch_env(folder / "home", config_dir)
        run(_STATUS, env)
        imports = [sys.executable, "-c", "import click, orjson, psutil, sqlite3"]
        pairs = [(run(_STATUS, env).seconds, run(imports, env).seconds) for _ in range(15)]
        seconds = (median(side) for side in zip(*pairs, strict=True))
        yield _against(f"status --all --json, {count} unchanged sessions", *seconds, most=3)


def large(folder: Path) -> Iterator[Figure]:
    for what, name, size, sessions in (("10 GB", "10gb", 10 * GB, 5000), ("one 5 GB file", "5gb", 5 * GB, 1)):
        measured, baseline = _cold(folder, corpus.build(folder / name, size, sessions))
        ratio = f"{measured.seconds:.3g} s, {measured.seconds / baseline.seconds:.2f}x"
        yield Figure(f"Cold index, {what}", ratio, f"{baseline.seconds:.3g} s", "", True)
        yield _memory(what, measured, baseline)
