"""Gemini CLI's way of writing a session down."""

import os

import msgspec

from gatewatch.collectors.base import Parser, Record


class ChatFormat:
    name = "gemini-chat"
    rank = 0

    def recognises(self, record: Record) -> bool:
        return "projectHash" in record and "sessionId" in record

    def identity(self, path: str) -> str:
        return os.path.basename(path)

    def parser(self, path: str, saved: bytes | None) -> Parser:
        # Imported late, since a start with nothing new to read has no use for it.
        from gatewatch.collectors.gemini.parser import ChatParser

        parser = msgspec.msgpack.decode(saved, type=ChatParser) if saved else ChatParser()
        parser.path = os.fsencode(path)
        return parser
