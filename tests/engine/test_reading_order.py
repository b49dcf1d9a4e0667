import itertools
import os
from contextlib import closing
from types import SimpleNamespace

from gatewatch.config import Config
from gatewatch.engine.sources import Sources
from gatewatch.engine.transcripts import ingest
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.store.database import connect
from tests.support.transcript import Transcript


def test_a_busy_live_session_does_not_starve_a_quieter_one(claude, paths, monkeypatch):
    # With this clock, each step has time for one file.
    monkeypatch.setattr(ingest, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    busy, quiet, config = Transcript(claude).prompt(), Transcript(claude).prompt().deny(), Config()
    os.utime(quiet.path, (1, 1))
    catalogue = Catalogue(Sources(paths, config).collectors, {})
    with closing(connect(paths.database)) as db:
        reader = ingest.Ingest(db, catalogue, config.retry, lambda: None)
        for _ in range(2):
            busy.say()
            catalogue.scan()
            reader.read_some({busy.id, quiet.id})
    assert reader.refused_in == {quiet.id}
