"""The names that docs/architecture.md lists as supported are there."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from gatewatch.config import Config
from gatewatch.runtime import open_engine
from tests.agents.toy.collector import ToyCollector
from tests.support.scratch import REPOSITORY

SECTION = (
    (REPOSITORY / "docs/architecture.md").read_text().partition("## Supported Python names")[2].partition("## ")[0]
)
ROWS = [re.findall(r"`([\w.]+)`", line) for line in SECTION.splitlines() if line.startswith("| `")]


def test_the_table_is_understood():
    assert ["gatewatch.runtime", "open_engine"] in ROWS and len(ROWS) >= 17


@pytest.mark.slow(but_one_in=6)
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_each_is_importable_first_in_a_new_process(row):
    subprocess.run([sys.executable, "-c", f"from {row[0]} import {', '.join(row[1:])}"], check=True)
    assert set(getattr(import_module(row[0]), "__all__", row[1:])) >= set(row[1:])


def test_a_collector_that_a_program_adds_is_watched_with_no_registry_entry(paths, scratch):
    (scratch / "top.toy").write_text('{"toy": "blocked", "at": 9, "in": "/p", "text": "No", "by": "review.sh"}\n')
    engine = open_engine(paths, Config())
    engine.collectors.append(ToyCollector(scratch))
    (session,) = engine.refresh(everything=True).sessions
    engine.close()
    assert (session.agent, session.gates[0].blocks, session.can("resume")) == ("toy", 1, True)
