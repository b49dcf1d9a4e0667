-- `seq` rises with time (see store/search_index.py), so the search index yields rows newest first with no sort.
CREATE TABLE IF NOT EXISTS refusals (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    time REAL NOT NULL,
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    message TEXT NOT NULL,
    subagent TEXT,
    event TEXT,
    hook TEXT,
    attribution TEXT NOT NULL,
    gate TEXT NOT NULL,
    tool TEXT,
    input TEXT NOT NULL,
    call TEXT NOT NULL,
    born REAL NOT NULL,
    from_log INTEGER NOT NULL,
    command TEXT NOT NULL,
    episode TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    seconds REAL NOT NULL,
    reaction TEXT NOT NULL,
    followed_by TEXT NOT NULL,
    wording TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS refusals_by_session ON refusals (session, time);
CREATE INDEX IF NOT EXISTS refusals_by_episode ON refusals (episode);

CREATE TABLE IF NOT EXISTS episodes (
    id TEXT PRIMARY KEY NOT NULL,
    session TEXT NOT NULL,
    born REAL NOT NULL,
    target TEXT NOT NULL,
    started REAL NOT NULL,
    ended REAL NOT NULL,
    attempts INTEGER NOT NULL,
    spellings INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    probes INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    settled INTEGER NOT NULL,
    ending TEXT NOT NULL,
    ending_call TEXT NOT NULL
);

-- Holds no text of its own. `facets` has one token for each value that a filter can ask for.
CREATE VIRTUAL TABLE IF NOT EXISTS refusal_search USING fts5 (
    text, facets, content = '', columnsize = 0, prefix = '1', tokenize = 'unicode61 remove_diacritics 2'
);

CREATE TABLE IF NOT EXISTS refusal_facets (
    facet TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (facet, value)
) WITHOUT ROWID;

-- Digests of purged and expired ids, so that reading a transcript again does not bring them back.
CREATE TABLE IF NOT EXISTS purged_refusals (digest INTEGER PRIMARY KEY);

CREATE TABLE IF NOT EXISTS recoveries (
    time REAL NOT NULL,
    notice TEXT NOT NULL
);
