import pytest

from gatewatch.config.load import parse_config
from gatewatch.engine.engine import Engine
from tests.support.scratch import kill_tree
from tests.support.transcript import Transcript, stand_in


@pytest.fixture
def claude(paths):
    return paths.claude_dirs[0]


@pytest.fixture
def chat(claude):
    return Transcript(claude).prompt()


@pytest.fixture
def engines(paths):
    opened = []

    def open_one(config="", paths=paths, **options):
        opened.append(Engine(paths, parse_config(config), **options))
        return opened[-1]

    yield open_one
    for engine in opened:
        engine.close()


@pytest.fixture
def look(engines):
    """The only session, as a newly started gatewatch sees it."""

    def only_session(config="", **options):
        (session,) = engines(config, **options).refresh(everything=True).sessions
        return session

    return only_session


@pytest.fixture
def clients():
    started = []

    def start(*arguments, **options):
        started.append(stand_in(*arguments, **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            kill_tree(process.pid)
        process.wait()
