-- A version says what the page was, and until when. One without a record is an answer that is not archived.
ALTER TABLE versions
    ALTER record DROP NOT NULL, ALTER status DROP NOT NULL,
    ADD state text, ADD reason text, ADD location uuid, ADD superseded_at timestamptz;

UPDATE versions v SET
    state = CASE WHEN is_current AND p.state <> 'duplicate' THEN p.state WHEN v.text_record IS NOT NULL THEN 'stored'
                 WHEN v.status IN (404, 410) THEN 'gone' WHEN v.status BETWEEN 300 AND 399 THEN 'redirected'
                 ELSE 'failed' END,
    reason = CASE WHEN is_current AND p.state <> 'duplicate' THEN p.reason END,
    location = CASE WHEN is_current THEN p.location END,
    superseded_at = CASE WHEN NOT is_current THEN coalesce(next_at, p.checked_at) END
FROM pages p JOIN (
    SELECT url_id, fetched_at, lead(fetched_at) OVER (PARTITION BY url_id ORDER BY fetched_at) AS next_at,
           fetched_at IS NOT DISTINCT FROM version_at AS is_current
    FROM versions JOIN pages USING (url_id)
) o USING (url_id)
WHERE (v.url_id, v.fetched_at) = (o.url_id, o.fetched_at);

CREATE INDEX versions_superseded ON versions (superseded_at) WHERE superseded_at IS NOT NULL;
CREATE INDEX versions_body ON versions (content_hash) WHERE content_hash IS NOT NULL;
CREATE INDEX records_file ON records (file_id, start);

-- Set once the version that brought the body is removed while others rely on its record: that version's URL.
ALTER TABLE bodies ADD left_by uuid;
CREATE INDEX bodies_left ON bodies (left_by) WHERE left_by IS NOT NULL;

-- Each 304, which confirms a version and is none itself.
CREATE TABLE confirmations (
    url_id uuid,
    fetched_at timestamptz,
    version_at timestamptz NOT NULL,
    record uuid NOT NULL,
    PRIMARY KEY (url_id, fetched_at)
);
CREATE INDEX confirmations_age ON confirmations (fetched_at);

-- Records that are removed but still lie in their file. A purge of either URL makes them urgent.
CREATE TABLE dead_records (
    file_id integer NOT NULL,
    length integer NOT NULL,
    url_id uuid NOT NULL,
    other_id uuid,  -- a URL that the record names, or whose body it held
    urgent boolean NOT NULL DEFAULT false,
    since timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX dead_records_file ON dead_records (file_id);

-- Its records have moved, and only deleting it is left.
ALTER TABLE warc_files ADD replaced boolean NOT NULL DEFAULT false;

-- Purges under way. That of a host stays when it is finished, and keeps the host's new URLs out.
CREATE TABLE purges (
    first_id uuid,
    last_id uuid,
    host_id bigint NOT NULL,
    finished boolean NOT NULL DEFAULT false,
    PRIMARY KEY (host_id, first_id, last_id)
);

-- What each transaction did to a page, net: the version that was live before it and after it, or null for none.
-- Transaction ids start anew in a restored dump, so they only group rows, and only together with the time.
CREATE TABLE change_log (
    began_at timestamptz DEFAULT now(),
    transaction_id xid8 DEFAULT pg_current_xact_id(),
    url_id uuid,
    before timestamptz,
    after timestamptz,
    PRIMARY KEY (began_at, transaction_id, url_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE FUNCTION log_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO longline.change_log (url_id, after) SELECT url_id, version_at FROM added WHERE state = 'stored';
    ELSE
        INSERT INTO longline.change_log (url_id, before, after)
        SELECT url_id, max(before), max(after) FROM (
            SELECT url_id, version_at AS before, NULL AS after FROM removed WHERE state = 'stored'
            UNION ALL SELECT url_id, NULL, version_at FROM added WHERE state = 'stored'
        ) sides GROUP BY url_id HAVING max(before) IS DISTINCT FROM max(after)
        ON CONFLICT (began_at, transaction_id, url_id) DO UPDATE SET after = excluded.after;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER log_inserts AFTER INSERT ON pages REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION log_changes();
CREATE TRIGGER log_updates AFTER UPDATE ON pages REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION log_changes();

INSERT INTO change_log (began_at, url_id, after) SELECT version_at, url_id, version_at FROM pages WHERE state = 'stored';

-- The feed: each page's latest change. A position is given only after the commit, so none can appear behind a cursor.
CREATE TABLE changes (
    url_id uuid PRIMARY KEY,
    position bigint NOT NULL UNIQUE,
    deleted_at timestamptz
);
CREATE INDEX changes_deleted ON changes (deleted_at) WHERE deleted_at IS NOT NULL;

-- One row, locked by whoever gives out positions.
CREATE TABLE change_positions (
    head bigint NOT NULL,
    expired bigint NOT NULL  -- the last delete that retention has dropped
);
INSERT INTO change_positions VALUES (0, 0);
