-- The rows that version 1 wrote, under weaker rules for masking. store/remasking.py works them off.
-- A process that opened the database before this script ran can still write, so triggers note its rows too.
CREATE TABLE IF NOT EXISTS unmasked (
    place TEXT NOT NULL,
    key NOT NULL,
    PRIMARY KEY (place, key)
) WITHOUT ROWID;

INSERT OR IGNORE INTO unmasked SELECT 'refusals', seq FROM refusals;
CREATE TRIGGER IF NOT EXISTS refusals_insert AFTER INSERT ON refusals
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('refusals', new.seq); END;
CREATE TRIGGER IF NOT EXISTS refusals_update AFTER UPDATE ON refusals
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('refusals', new.seq); END;

INSERT OR IGNORE INTO unmasked SELECT 'episodes', id FROM episodes;
CREATE TRIGGER IF NOT EXISTS episodes_insert AFTER INSERT ON episodes
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('episodes', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'log_blocks', id FROM log_blocks;
CREATE TRIGGER IF NOT EXISTS log_blocks_insert AFTER INSERT ON log_blocks
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('log_blocks', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'log_tallies', session FROM log_tallies;
CREATE TRIGGER IF NOT EXISTS log_tallies_insert AFTER INSERT ON log_tallies
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('log_tallies', new.session); END;

INSERT OR IGNORE INTO unmasked SELECT 'remembered', session FROM remembered;
CREATE TRIGGER IF NOT EXISTS remembered_insert AFTER INSERT ON remembered
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('remembered', new.session); END;

INSERT OR IGNORE INTO unmasked SELECT 'audit', id FROM audit;
CREATE TRIGGER IF NOT EXISTS audit_insert AFTER INSERT ON audit
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('audit', new.id); END;
CREATE TRIGGER IF NOT EXISTS audit_update AFTER UPDATE ON audit
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('audit', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'alerts_told', occurrence FROM alerts_told;
CREATE TRIGGER IF NOT EXISTS alerts_told_insert AFTER INSERT ON alerts_told
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('alerts_told', new.occurrence); END;

INSERT OR IGNORE INTO unmasked SELECT 'alerts_outbox', id FROM alerts_outbox;
CREATE TRIGGER IF NOT EXISTS alerts_outbox_insert AFTER INSERT ON alerts_outbox
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('alerts_outbox', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'supervisor_spells', id FROM supervisor_spells;
CREATE TRIGGER IF NOT EXISTS supervisor_spells_insert AFTER INSERT ON supervisor_spells
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('supervisor_spells', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'supervisor_starts', id FROM supervisor_starts;
CREATE TRIGGER IF NOT EXISTS supervisor_starts_insert AFTER INSERT ON supervisor_starts
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('supervisor_starts', new.id); END;

INSERT OR IGNORE INTO unmasked SELECT 'file_states', key FROM file_states;
CREATE TRIGGER IF NOT EXISTS file_states_insert AFTER INSERT ON file_states
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('file_states', new.key); END;

INSERT OR IGNORE INTO unmasked SELECT 'finished_sessions', session FROM finished_sessions;
CREATE TRIGGER IF NOT EXISTS finished_sessions_insert AFTER INSERT ON finished_sessions
BEGIN INSERT OR IGNORE INTO unmasked VALUES ('finished_sessions', new.session); END;

-- Whatever version 1 deleted or moved may have left its text behind.
INSERT OR IGNORE INTO unmasked SELECT '~file', 'pages' WHERE EXISTS (SELECT 1 FROM unmasked);
