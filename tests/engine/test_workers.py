"""Worker processes do the reading. A thread stands in for one that fails, which would hide that none ever starts."""

from contextlib import closing

from gatewatch.collectors.formats import format_of
from gatewatch.config import Config
from gatewatch.engine.transcripts import workers
from gatewatch.engine.transcripts.reading import Job, Source


def test_a_job_is_run_by_another_process(chat, monkeypatch):
    monkeypatch.setattr(workers, "run_job", None)
    path = str(chat.deny().path)
    with closing(workers.Workers(lambda: None)) as pool:
        pool.submit([Job("key", Source(path, format_of(path), "claude-code", Config().retry), None, 1 << 20)])
        (result,) = pool.take(wait=True)
    assert (result.sessions, len(result.history_rows.refusals)) == (chat.id, 1)
