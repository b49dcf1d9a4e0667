-- All of this but `remembered` can be made again from the transcripts and logs.
CREATE TABLE IF NOT EXISTS files (
    key TEXT PRIMARY KEY NOT NULL,
    rules INTEGER NOT NULL,
    stamp TEXT NOT NULL,
    offset INTEGER NOT NULL,
    mark INTEGER NOT NULL,
    damaged INTEGER NOT NULL,
    oversized INTEGER NOT NULL,
    sessions TEXT NOT NULL,
    last_time REAL NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS file_states (
    key TEXT PRIMARY KEY NOT NULL,
    progress BLOB NOT NULL,
    parser BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS finished_sessions (
    session TEXT PRIMARY KEY NOT NULL,
    signature TEXT NOT NULL,
    rank TEXT NOT NULL,
    json BLOB NOT NULL,
    view BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS remembered (
    session TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL,
    cap INTEGER
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS log_files (
    key TEXT PRIMARY KEY NOT NULL,
    stamp TEXT NOT NULL,
    cursor BLOB NOT NULL
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS log_tallies (
    session TEXT PRIMARY KEY NOT NULL,
    revision INTEGER NOT NULL,
    tallies BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS log_tallies_by_revision ON log_tallies (revision);

-- `refusal` is null until the block is counted. `gate` is set once a transcript is known to hold it too.
CREATE TABLE IF NOT EXISTS log_blocks (
    session TEXT NOT NULL,
    id TEXT NOT NULL UNIQUE,
    source TEXT NOT NULL,
    time REAL NOT NULL,
    subagent TEXT,
    event TEXT NOT NULL,
    hook TEXT NOT NULL,
    tool TEXT NOT NULL,
    call TEXT NOT NULL,
    message TEXT NOT NULL,
    refusal TEXT,
    gate TEXT
);
CREATE INDEX IF NOT EXISTS log_blocks_by_session ON log_blocks (session, time);
CREATE INDEX IF NOT EXISTS log_blocks_unpaired ON log_blocks (session, time) WHERE gate IS NULL;
