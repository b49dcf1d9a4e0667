import pytest

from gatewatch.store import database
from tests.history.support import Thread


@pytest.fixture
def db(paths):
    connection = database.connect(paths.database)
    yield connection
    connection.close()


@pytest.fixture
def thread(db):
    return Thread(db)
