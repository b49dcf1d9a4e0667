"""Reads a transcript of Claude Code both ways: skimmed, as gatewatch does, and with every record decoded whole."""

from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.config.detection import RetryConfig
from gatewatch.engine.transcripts.reading import Job, Source, run_job


class _Unskimmed:
    parser = TranscriptFormat().parser


def both_readings(path):
    """Each holds all that would be stored: the parser, the trackers, the refusals and the count of damaged lines."""
    sources = (Source(str(path), each, "claude", RetryConfig()) for each in (TranscriptFormat(), _Unskimmed()))
    return [run_job(Job("", source, None, 1 << 60)) for source in sources]
