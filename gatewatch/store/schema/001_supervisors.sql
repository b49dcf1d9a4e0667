-- One row for each stretch of time in which a daemon's health stayed the same.
CREATE TABLE IF NOT EXISTS supervisor_spells (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    health TEXT NOT NULL,
    since REAL NOT NULL,
    seen REAL NOT NULL,
    detail TEXT NOT NULL,
    pid INTEGER,
    pid_started REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS supervisor_spells_name ON supervisor_spells (name, id);

CREATE TABLE IF NOT EXISTS supervisor_starts (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    time REAL NOT NULL,
    result TEXT NOT NULL,
    reason TEXT NOT NULL,
    output TEXT NOT NULL,
    pid INTEGER,
    pid_started REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS supervisor_starts_name ON supervisor_starts (name, id);

-- The clients that took an off switch from a settings file. They keep it when the key is removed.
CREATE TABLE IF NOT EXISTS supervisor_switches (
    variable TEXT NOT NULL,
    pid INTEGER NOT NULL,
    pid_started REAL NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (variable, pid)
);
