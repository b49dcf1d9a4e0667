-- Of a file's row, and of its state. They have a table of their own, since version 1 writes those two by position.
CREATE TABLE IF NOT EXISTS file_checksums (
    key TEXT PRIMARY KEY NOT NULL,
    of_row INTEGER NOT NULL,
    of_state INTEGER NOT NULL
) WITHOUT ROWID;
