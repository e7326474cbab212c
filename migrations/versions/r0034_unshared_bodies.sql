-- Set where the version's own record holds its body. No notes are null.
ALTER TABLE versions ADD payload_digest text, ALTER payload_digest SET STATISTICS 10, ALTER notes DROP NOT NULL;
-- Most of its rows last only for their transaction.
DO $$ BEGIN
    IF (SELECT relkind = 'r' FROM pg_class WHERE oid = 'bodies'::regclass) THEN
        ALTER TABLE bodies SET (autovacuum_vacuum_scale_factor = 0.02);
    END IF;
END $$;

DROP INDEX versions_body;
CREATE INDEX versions_body ON versions (substr(content_hash, 1, 7)) WHERE content_hash IS NOT NULL;
-- The records of one MiB share a key, which the index then keeps once.
DROP INDEX records_file;
CREATE INDEX records_file ON records (file_id, (start >> 20));

DELETE FROM repacking;
INSERT INTO repacking SELECT '00000000000000000000000000000000' WHERE EXISTS (SELECT FROM pages);
