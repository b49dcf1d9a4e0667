"""Looks for made-up secrets, which all start with `Zq`, in what gatewatch has stored."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

_SECRET = re.compile(rb"(?:Zq|zq)[a-z]{4,}")


def secrets_in(data):
    return set(_SECRET.findall(data if isinstance(data, bytes) else data.encode()))


def stored_secrets(paths):
    """In the database's bytes, in its log, and among the index's words, which are stored without their starts."""
    # Another process reads the files, since closing one here would drop this process's locks on it.
    read = "import sys; [sys.stdout.buffer.write(open(path, 'rb').read()) for path in sys.argv[1:]]"
    files = paths.state_dir.glob("gatewatch.db*")
    data = subprocess.run([sys.executable, "-c", read, *files], capture_output=True, check=True).stdout
    with closing(sqlite3.connect(paths.database)) as db:
        db.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, refusal_search, row)")
        words = " ".join(term for (term,) in db.execute("SELECT term FROM words"))
    return secrets_in(data) | secrets_in(words)
