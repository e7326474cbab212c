-- Each folder or bucket in which `publish` keeps tables.
CREATE TABLE publications (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    destination text NOT NULL UNIQUE,
    rounds text[]  -- those that the log carries on from; null while nothing is logged for it
);

-- What a statement has outdated there. Unlike the change feed, it has whatever shows in any column of any table.
CREATE TABLE publication_log (
    publication integer NOT NULL,
    logged_at timestamptz NOT NULL DEFAULT now(),
    outdated smallint NOT NULL,  -- bits: 1 the URLs' documents, 2 their links and aliases, 4 their captures, 8 a WARC file
    url_ids uuid[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE publication_log REPLICA IDENTITY FULL, ALTER url_ids SET STORAGE EXTERNAL, ALTER url_ids SET STATISTICS 0;

-- Its arguments: the bits, the columns whose change counts, and which rows do.
CREATE FUNCTION log_outdated() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    side text;
BEGIN
    IF EXISTS (SELECT FROM longline.publications WHERE rounds IS NOT NULL) THEN
        side := 'SELECT url_id, ' || TG_ARGV[1] || ' FROM {} WHERE ' || TG_ARGV[2];
        EXECUTE 'INSERT INTO longline.publication_log (publication, outdated, url_ids)
                 SELECT p.id, ' || TG_ARGV[0] || ', ids
                 FROM longline.publications p, (SELECT array_agg(DISTINCT url_id) AS ids FROM (' || CASE TG_OP
                     WHEN 'INSERT' THEN replace(side, '{}', 'added')
                     WHEN 'DELETE' THEN replace(side, '{}', 'removed')
                     ELSE '(' || replace(side, '{}', 'added') || ' EXCEPT ' || replace(side, '{}', 'removed')
                         || ') UNION ALL (' || replace(side, '{}', 'removed') || ' EXCEPT ' || replace(side, '{}', 'added') || ')'
                 END || ') changed) found WHERE p.rounds IS NOT NULL AND ids IS NOT NULL';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER outdate_inserts AFTER INSERT ON pages REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(7, 'state', 'true');
CREATE TRIGGER outdate_updates AFTER UPDATE ON pages REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(7, 'state, reason, version_at, original, location, similar_to', 'true');
CREATE TRIGGER outdate_deletes AFTER DELETE ON pages REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(7, 'state', 'true');

CREATE TRIGGER outdate_inserts AFTER INSERT ON versions REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(4, 'record', 'true');
-- Reading a page again changes its version in place.
CREATE TRIGGER outdate_updates AFTER UPDATE ON versions REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(5,
        'text_record, content_hash, title, description, language, published_at, canonical_url, charset, media_type, fields::text',
        'true');
CREATE TRIGGER outdate_deletes AFTER DELETE ON versions REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(4, 'record', 'true');

CREATE TRIGGER outdate_inserts AFTER INSERT ON confirmations REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(4, 'record', 'true');
CREATE TRIGGER outdate_deletes AFTER DELETE ON confirmations REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(4, 'record', 'true');

CREATE TRIGGER outdate_inserts AFTER INSERT ON losses REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(5, 'fetched_at', 'true');

CREATE TRIGGER outdate_inserts AFTER INSERT ON members REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(1, 'batch_id', 'reached');
CREATE TRIGGER outdate_updates AFTER UPDATE ON members REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(1, 'batch_id, depth, topic_score', 'reached');
CREATE TRIGGER outdate_deletes AFTER DELETE ON members REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_outdated(1, 'batch_id', 'reached');

-- No index leads from a record to its URL, so the tables themselves are searched for the files that have gone.
CREATE FUNCTION log_replaced_file() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO longline.publication_log (publication, outdated, url_ids)
    SELECT id, 8, '{}' FROM longline.publications WHERE rounds IS NOT NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER outdate_places AFTER UPDATE OF replaced ON warc_files
    FOR EACH ROW WHEN (NEW.replaced) EXECUTE FUNCTION log_replaced_file();
