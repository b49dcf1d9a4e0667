import json

import pytest

from gatewatch.collectors.formats import format_of
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.engine.transcripts.timeline import Timeline
from tests.support.scratch import RECORDINGS


@pytest.mark.parametrize(
    "records",
    [
        [],
        [{"type": "user", "message": {"role": "user", "content": "Another program's chat"}}],
        [{"sessionId": "s", "workspaceHash": "p"}, {"type": "user", "message": {"content": "Hello"}}],
        [{"session_id": "s", "hook_event_name": "Stop"}],
    ],
)
def test_an_unknown_file_is_nobodys(scratch, records):
    path = scratch / "other.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    assert format_of(str(path)).name == "unknown"
    assert list(TranscriptEnd(str(path)).read()) == []


@pytest.mark.parametrize(("client", "name"), [("claude-code", "claude-transcript"), ("codex", "codex-rollout")])
def test_each_recording_is_told_by_its_records(client, name):
    files = [path for part in ("projects", "sessions") for path in (RECORDINGS / client).glob(f"*/*/{part}/**/*.jsonl")]
    assert {format_of(str(path)).name for path in files} == {name}


def test_a_collectors_file_is_read_in_its_format_however_it_starts(chat, look):
    filler = json.dumps({"type": "summary", "summary": "x" * 1000}) + "\n"
    chat.path.write_text(filler * 1100 + chat.path.read_text())
    assert format_of(str(chat.path)).name == "unknown"
    assert [moment.kind for moment in Timeline(look()).read()] == ["prompt"]
