"""Reading a history: cold, warm, and in how much memory."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks import corpus
from benchmarks.harness import GATEWATCH, Figure, Run, run, scratch_env

GB = 10**9
STATUS = [*GATEWATCH, "status", "--all", "--json"]
_EACH_LINE = """
import glob, os, {0}
decode = {1}
for path in glob.glob(glob.escape(os.environ["CLAUDE_CONFIG_DIR"]) + "/projects/**/*.jsonl", recursive=True):
    for line in open(path, "rb", 1 << 18):
        try:
            decode(line)
        except ValueError:
            pass
"""
PLAIN_LOOP = [sys.executable, "-c", _EACH_LINE.format("orjson", "orjson.loads")]
CHECK_ONLY = [sys.executable, "-c", _EACH_LINE.format("msgspec", "msgspec.json.Decoder(msgspec.Raw).decode")]


def one_gigabyte(folder: Path) -> Path:
    return corpus.build(folder / "1gb", GB, 5000)


def in_turns(folder: Path, config_dir: Path, commands: list[list[str]], rounds: int) -> list[Run]:
    """The median run of each command. Each run has an empty home, and finds the files in the page cache."""
    runs: list[list[Run]] = [[] for _ in commands]
    for _ in range(rounds):
        for command, taken in zip(commands, runs, strict=True):
            _cache(config_dir)
            taken.append(run(command, scratch_env(folder / "home", config_dir)))
    return [sorted(taken)[rounds // 2] for taken in runs]


def _cache(config_dir: Path) -> None:
    buffer = bytearray(1 << 20)
    for path in config_dir.glob("projects/**/*.jsonl"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def against(what: str, seconds: float, baseline: float, most: float | None) -> Figure:
    ratio = seconds / baseline
    target, met = (f"{most}x", ratio <= most) if most else ("", True)
    return Figure(what, f"{seconds:.3g} s, {ratio:.2f}x", f"{baseline:.3g} s", target, met)


def memory(what: str, measured: Run, baseline: Run) -> Figure:
    megabytes = measured.megabytes
    return Figure(
        f"Peak memory, {what}", f"{megabytes:.0f} MB", f"{baseline.megabytes:.0f} MB", "150 MB", megabytes <= 150
    )


def _cold(what: str, folder: Path, config_dir: Path, rounds: int) -> Iterator[Figure]:
    measured, baseline = in_turns(folder, config_dir, [STATUS, PLAIN_LOOP], rounds)
    yield against(f"Cold index, {what}", measured.seconds, baseline.seconds, most=1.5)
    yield memory(what, measured, baseline)


def cold(folder: Path) -> Iterator[Figure]:
    """The public transcripts come to about 1,000 sessions a gigabyte."""
    yield from _cold("1 GB in 1,000 sessions", folder, corpus.build(folder / "1gb-fitted", GB, 1000), rounds=3)
    yield from _cold("1 GB in 5,000 sessions", folder, one_gigabyte(folder), rounds=3)


def warm(folder: Path) -> Iterator[Figure]:
    for count, config_dir in (("500", corpus.build(folder / "500", GB // 2, 500)), ("5,000", one_gigabyte(folder))):
        env = scratch_env(folder / "home", config_dir)
        run(STATUS, env)
        imports = [sys.executable, "-c", "import click, orjson, psutil, sqlite3"]
        pairs = [(run(STATUS, env).seconds, run(imports, env).seconds) for _ in range(15)]
        seconds = (median(side) for side in zip(*pairs, strict=True))
        yield against(f"status --all --json, {count} unchanged sessions", *seconds, most=3)


def large(folder: Path) -> Iterator[Figure]:
    yield from _cold("10 GB in 5,000 sessions", folder, corpus.build(folder / "10gb", 10 * GB, 5000), rounds=1)
    yield from _cold("one 5 GB file", folder, corpus.build(folder / "5gb", 5 * GB, 1), rounds=1)
