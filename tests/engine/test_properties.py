"""However a transcript arrives, and whatever it holds."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from gatewatch.config import Config
from gatewatch.engine.engine import Engine
from gatewatch.engine.transcripts.timeline import Timeline
from gatewatch.model.status_json import session_json
from gatewatch.paths import Paths
from tests.support.scratch import RECORDINGS

TRANSCRIPTS = sorted(RECORDINGS.rglob("*.jsonl"))
quick = settings(
    max_examples=150, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "text", "id"]), inner),
    max_leaves=3,
)


def read_in_steps(source, pieces, restarts=()):
    """Append the pieces to a copy of `source`, reading after each. Returns all that can be observed."""
    root = Path(tempfile.mkdtemp())
    paths = replace(Paths.from_env({"HOME": str(root)}), claude_dirs=(root,), codex_dirs=(root,), managed_dir=root)
    path = root.joinpath(*source.relative_to(RECORDINGS).parts[3:])
    path.parent.mkdir(parents=True)
    engine = Engine(paths, Config())
    try:
        for step, piece in enumerate(pieces):
            with path.open("ab") as file:
                file.write(piece)
            if step in restarts:
                engine.close()
                engine = Engine(paths, Config())
            snapshot = engine.refresh(everything=True)
        for session in snapshot.sessions:
            Timeline(session).read()
        sessions = [session_json(session) | {"transcript": None} for session in snapshot.sessions]
        tables = [
            engine.db.execute(f"SELECT * FROM {name} ORDER BY id").fetchall() for name in ("refusals", "episodes")
        ]
        return sessions, [row[1:] for row in tables[0]], tables[1], sum(snapshot.skipped.values())
    finally:
        engine.close()
        shutil.rmtree(root)


@pytest.mark.slow
@quick
@given(st.sampled_from(TRANSCRIPTS), st.lists(st.floats(0, 1), max_size=8), st.sets(st.integers(0, 8)))
def test_any_split_into_appends_and_restarts_equals_one_read(source, shares, restarts):
    data = source.read_bytes()
    cuts = [0, *sorted(int(share * len(data)) for share in shares), len(data)]
    pieces = [data[cuts[index] : cuts[index + 1]] for index in range(len(cuts) - 1)]
    assert read_in_steps(source, pieces, restarts) == read_in_steps(source, [data])


@pytest.mark.slow
@quick
@given(st.sampled_from(TRANSCRIPTS), st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=60)), max_size=5))
def test_arbitrary_bytes_between_lines_cost_no_record(source, noise):
    lines = source.read_bytes().splitlines(keepends=True)
    clean = read_in_steps(source, [b"".join(lines)])
    for share, garbage in noise:
        lines.insert(int(share * len(lines)), garbage + b"\n")
    assert read_in_steps(source, [b"".join(lines)])[:3] == clean[:3]


def fields_of(value):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [field for key, child in children for field in ((value, key), *fields_of(child))]


@pytest.mark.slow
@quick
@given(st.sampled_from(TRANSCRIPTS), st.lists(values, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_wrongly_typed_fields_crash_nothing_and_survive_a_restart(source, replacements, random):
    records = [json.loads(line) for line in source.read_bytes().splitlines()]
    fields = fields_of(records)
    for holder, key in random.sample(fields, min(len(fields), 60)):
        holder[key] = random.choice(replacements)
    lines = [json.dumps(record).encode() + b"\n" for record in records]
    halves = [b"".join(lines[: len(lines) // 2]), b"".join(lines[len(lines) // 2 :])]
    assert read_in_steps(source, halves, restarts={1}) == read_in_steps(source, [b"".join(lines)])
