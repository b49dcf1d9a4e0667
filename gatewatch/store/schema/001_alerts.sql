CREATE TABLE IF NOT EXISTS alerts_told (
    audience TEXT NOT NULL,
    occurrence TEXT NOT NULL,
    session TEXT NOT NULL,
    incident TEXT NOT NULL,
    told REAL NOT NULL,
    reminders INTEGER NOT NULL,
    gates BLOB,
    PRIMARY KEY (audience, occurrence)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS alerts_outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    audience TEXT NOT NULL,
    alert BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS snoozes (
    session TEXT PRIMARY KEY,
    until REAL NOT NULL
);

CREATE TABLE IF NOT EXISTS policy_runs (
    id INTEGER PRIMARY KEY,
    policy TEXT NOT NULL,
    subject TEXT NOT NULL,
    time REAL NOT NULL,
    result TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS policy_runs_by_subject ON policy_runs (policy, subject);
