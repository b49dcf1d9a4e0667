"""Codex's way of writing a thread down."""

import msgspec

from gatewatch.collectors.base import Parser, Record
from gatewatch.collectors.codex import header


class RolloutFormat:
    name = "codex-rollout"
    rank = 0

    def recognises(self, record: Record) -> bool:
        return "payload" in record and "type" in record

    def identity(self, path: str) -> str:
        return header.stem(path)

    def parser(self, path: str, saved: bytes | None) -> Parser:
        # Imported late, since a start with nothing new to read has no use for it.
        from gatewatch.collectors.codex.parser import RolloutParser

        if saved:
            return msgspec.msgpack.decode(saved, type=RolloutParser)
        return RolloutParser(header.read_thread({}, header.thread_id(path)))
