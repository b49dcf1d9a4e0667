"""Builds threads of events and stored histories for these tests."""

import shutil
from itertools import count

import msgspec
import orjson
import pytest

from gatewatch import events
from gatewatch.detect.episodes.book import EpisodeBook
from gatewatch.history import outcomes, search
from gatewatch.model.history import Filter
from gatewatch.model.refusal import HistoryRows, Refusal
from gatewatch.store import database, history
from tests.support.scratch import RECORDINGS, run_gatewatch

PROJECT = "/home/dev/shop"
START = 1_790_000_000.0
_ids = count()


def call(spelling, cwd=PROJECT):
    """A shell line, (tool, path) or (tool, input)."""
    if isinstance(spelling, str):
        return events.ToolCall(0, f"call{next(_ids)}", "Bash", spelling, shell=True, cwd=cwd)
    tool, path = spelling
    if isinstance(path, dict):
        return events.ToolCall(0, f"call{next(_ids)}", tool, orjson.dumps(path).decode(), cwd=cwd)
    return events.ToolCall(0, f"call{next(_ids)}", tool, path, path=path, writes=tool in ("Write", "Edit"), cwd=cwd)


def refusal(message="Denied.", **fields):
    number = next(_ids)
    defaults = {"id": f"r{number}", "time": START + number, "session": "s1", "agent": "claude-code"}
    return Refusal(**(defaults | {"project": PROJECT, "kind": "hook", "message": message} | fields))


def store(db, *refusals):
    with database.transaction(db):
        history.save(db, HistoryRows(refusals=list(refusals)))


def stored(db, wanted=None):
    return search.refusals(db, wanted or Filter())[::-1]


class Thread:
    """Drives `EpisodeBook` as the tracker does. Each reply takes a second and 100 tokens."""

    def __init__(self, db, session="s1", restart=False):
        self.db, self.session, self.restart = db, session, restart
        self.state, self.reply, self.count, self.branch = EpisodeBook(), 0, 0, ""

    @property
    def time(self):
        return START + self.reply

    def see(self, event, on=None):
        if self.state.active:
            self.state.observe(event, on, self.reply * 100)
        self._step()
        return self

    def _step(self):
        if self.restart:
            self.save()
            self.state = msgspec.msgpack.decode(msgspec.msgpack.encode(self.state), type=EpisodeBook)

    def _begin(self, spelling, parallel=False):
        if not parallel:
            self.reply += 1
            self.see(events.Reply(self.time, 100))
        self.count += 1
        made = msgspec.structs.replace(call(spelling), time=self.time, id=f"c{self.count}", branch=self.branch)
        self.see(made, made)
        return made

    def block(self, message="Denied.", on=None, **fields):
        self.count += 1
        fields = {"tool": on and on.tool, "input": on.input if on else "", "gate": "gate"} | fields
        self.last = refusal(message, id=f"{self.session}-{self.count}", time=self.time, session=self.session, **fields)
        self.state.refused(self.last, on, self.reply, self.reply * 100)
        self._step()
        return self

    def refuse(self, *spellings, message="Denied.", parallel=False, **fields):
        for spelling in spellings:
            self.block(message, self._begin(spelling, parallel), **({"event": "PreToolUse"} | fields))
        return self

    def run(self, *spellings, failed=False, parallel=False):
        for spelling in spellings:
            made = self._begin(spelling, parallel)
            self.see(events.ToolResult(self.time, made.id, failed), made)
        return self

    def say(self, text="Done."):
        self.reply += 1
        return self.see(events.Reply(self.time, 100)).see(events.Prose(self.time, text, final=True))

    def stop_blocked(self, message="Review is missing", hook="review.sh"):
        return self.say().block(message, event="Stop", hook=hook).see(events.StopChecked(self.time))

    def prompt(self):
        return self.see(events.Prompt(self.time + 3600, "Next task"))

    def save(self):
        with database.transaction(self.db):
            history.save(self.db, self.state.drain())
        return self

    def episodes(self, busy=()):
        self.save()
        found = outcomes.episodes(self.db, Filter().having("session", self.session), outcomes.Standing(frozenset(busy)))
        return [report.episode for report in reversed(found)]


def install(paths, *recordings):
    for name in recordings:
        shutil.copytree(
            RECORDINGS / "claude-code" / name / "projects", paths.claude_dirs[0] / "projects", dirs_exist_ok=True
        )


def ask(*arguments, **options):
    done = run_gatewatch(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return orjson.loads(done.stdout)


@pytest.fixture
def db(paths):
    connection = database.connect(paths.database)
    yield connection
    connection.close()


@pytest.fixture
def thread(db):
    return Thread(db)
