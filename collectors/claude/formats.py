"""The two ways in which Claude Code writes a session down."""

import os
import re

import msgspec
import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.parser import ClaudeParser
from gatewatch.collectors.claude.skim import skim
from gatewatch.collectors.records import text_field
from gatewatch.masking import mask
from gatewatch.system.files import read_regular

_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_restore = msgspec.msgpack.Decoder(ClaudeParser).decode


class TranscriptFormat:
    name = "claude-transcript"
    rank = 0
    skim = staticmethod(skim)

    def recognises(self, record: Record) -> bool:
        return "sessionId" in record and "type" in record

    def identity(self, path: str) -> str:
        """Entering a worktree moves a transcript to another project's folder."""
        below_project = path.rpartition("/projects/")[2].partition("/")[2]
        return below_project if _SESSION_ID.match(below_project) else path

    def parser(self, path: str, saved: bytes | None) -> ClaudeParser:
        if saved:
            return _restore(saved)
        stem = os.path.basename(path).removesuffix(".jsonl")
        if stem.startswith("agent-"):
            return ClaudeParser(own_subagent=stem.removeprefix("agent-"), title=_description(path))
        # Copied history may carry another session's id, so the file's name is believed first.
        return ClaudeParser(session=stem if _SESSION_ID.fullmatch(stem) else "")


class HeadlessFormat:
    name = "claude-stream-json"
    rank = 1

    def recognises(self, record: Record) -> bool:
        return "session_id" in record and record.get("type") in ("system", "user", "assistant", "result")

    def identity(self, path: str) -> str:
        return path

    def parser(self, path: str, saved: bytes | None) -> ClaudeParser:
        """Older clients stamp no record, so the file's own time stands in."""
        return _restore(saved) if saved else ClaudeParser(headless=True, time=os.stat(path).st_mtime)


def _description(transcript: str) -> str:
    try:
        meta = orjson.loads(read_regular(transcript.removesuffix(".jsonl") + ".meta.json", 1 << 16))
        return mask(text_field(meta, "description") or text_field(meta, "agentType"))
    except (OSError, ValueError, AttributeError):
        return ""
