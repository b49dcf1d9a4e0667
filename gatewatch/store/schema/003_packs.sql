-- What rankings need of the episodes that begin between two values of `seq`. See history/packs.py.
-- A pack is only a copy, and any may be missing. The triggers delete one as soon as what it copies changes, whichever
-- process changes it, so that it is never stale and never keeps text that was purged or masked.
CREATE TABLE IF NOT EXISTS refusal_packs (
    grouping TEXT NOT NULL,
    version TEXT NOT NULL, -- Of the gatewatch that made it.
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    reach INTEGER NOT NULL, -- Where its episodes end, or else `last`.
    refusals INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    pack BLOB NOT NULL
);
CREATE UNIQUE INDEX IF NOT EXISTS refusal_packs_in_order ON refusal_packs (grouping, version, first, last, refusals);
CREATE INDEX IF NOT EXISTS refusal_packs_by_reach ON refusal_packs (reach, first);

-- These views have no rows. An insert into one stands for a call.
CREATE VIEW IF NOT EXISTS unpack_episode (episode, seq) AS SELECT NULL, NULL WHERE 0;
CREATE TRIGGER IF NOT EXISTS unpack_episode INSTEAD OF INSERT ON unpack_episode BEGIN
    DELETE FROM refusal_packs WHERE reach >= new.seq AND first <= new.seq;
    DELETE FROM refusal_packs WHERE new.episode != ''
        AND reach >= (SELECT min(seq) FROM refusals WHERE episode = new.episode)
        AND first <= (SELECT max(seq) FROM refusals WHERE episode = new.episode);
END;
CREATE VIEW IF NOT EXISTS unpack_session (key) AS SELECT NULL WHERE 0;
CREATE TRIGGER IF NOT EXISTS unpack_session INSTEAD OF INSERT ON unpack_session WHEN new.key GLOB 'identity of *' BEGIN
    DELETE FROM refusal_packs
    WHERE reach >= (SELECT min(+seq) FROM refusals WHERE session = substr(new.key, 13))
        AND first <= (SELECT max(+seq) FROM refusals WHERE session = substr(new.key, 13));
END;

-- REPLACE fires no trigger for the row that it deletes.
CREATE TRIGGER IF NOT EXISTS unpack_refusals_insert BEFORE INSERT ON refusals
WHEN EXISTS (SELECT 1 FROM refusal_packs) BEGIN
    INSERT INTO unpack_episode VALUES (new.episode, new.seq);
    INSERT INTO unpack_episode SELECT episode, seq FROM refusals WHERE id = new.id;
END;
CREATE TRIGGER IF NOT EXISTS unpack_refusals_update BEFORE UPDATE ON refusals
WHEN EXISTS (SELECT 1 FROM refusal_packs) BEGIN
    INSERT INTO unpack_episode VALUES (old.episode, old.seq);
    INSERT INTO unpack_episode SELECT new.episode, new.seq WHERE (new.episode, new.seq) != (old.episode, old.seq);
END;
CREATE TRIGGER IF NOT EXISTS unpack_refusals_delete BEFORE DELETE ON refusals
WHEN EXISTS (SELECT 1 FROM refusal_packs) BEGIN INSERT INTO unpack_episode VALUES (old.episode, old.seq); END;

CREATE TRIGGER IF NOT EXISTS unpack_episodes_insert BEFORE INSERT ON episodes
WHEN EXISTS (SELECT 1 FROM refusal_packs) BEGIN INSERT INTO unpack_episode VALUES (new.id, NULL); END;
CREATE TRIGGER IF NOT EXISTS unpack_episodes_update BEFORE UPDATE ON episodes
BEGIN INSERT INTO unpack_episode VALUES (old.id, NULL), (new.id, NULL); END;
CREATE TRIGGER IF NOT EXISTS unpack_episodes_delete BEFORE DELETE ON episodes
BEGIN INSERT INTO unpack_episode VALUES (old.id, NULL); END;

-- A live session's identity is saved at each turn, but packs rest only on these parts of it.
CREATE TRIGGER IF NOT EXISTS unpack_remembered_insert BEFORE INSERT ON remembered
WHEN new.session GLOB 'identity of *' AND EXISTS (SELECT 1 FROM refusal_packs) AND NOT EXISTS (
    SELECT 1 FROM remembered WHERE session = new.session AND CASE
    WHEN typeof(name) = 'text' AND json_valid(name) AND json_valid(new.name)
    THEN json_extract(name, '$.checkout', '$.repository', '$.gates')
        = json_extract(new.name, '$.checkout', '$.repository', '$.gates') END
) BEGIN INSERT INTO unpack_session VALUES (new.session); END;
CREATE TRIGGER IF NOT EXISTS unpack_remembered_update BEFORE UPDATE ON remembered
BEGIN INSERT INTO unpack_session VALUES (old.session), (new.session); END;
CREATE TRIGGER IF NOT EXISTS unpack_remembered_delete BEFORE DELETE ON remembered
BEGIN INSERT INTO unpack_session VALUES (old.session); END;
