"""Copilot's way of writing a session down."""

import os

import msgspec

from gatewatch.collectors.base import Parser, Record
from gatewatch.collectors.copilot.workspace import SESSIONS, read_workspace, session_id
from gatewatch.events import Thread


class EventLogFormat:
    name = "copilot-events"
    rank = 0

    def recognises(self, record: Record) -> bool:
        return "parentId" in record and "data" in record and "." in str(record.get("type"))

    def identity(self, path: str) -> str:
        """Every log has the same file name, and only Copilot's own folders are named after their sessions."""
        return f"copilot {session_id(path)}" if SESSIONS in path.split("/")[-3:-1] else path

    def parser(self, path: str, saved: bytes | None) -> Parser:
        # Imported late, since a start with nothing new to read has no use for it.
        from gatewatch.collectors.copilot.parser import CAP, EventLogParser

        if saved:
            return msgspec.msgpack.decode(saved, type=EventLogParser)
        workspace = read_workspace(os.path.dirname(path))
        thread = Thread(session_id(path), default_cap=CAP, cap_outlasts_tools=True, hosted=workspace.hosted)
        thread.title = workspace.name if workspace.named_by_user else ""
        return EventLogParser(thread, workspace.project)
