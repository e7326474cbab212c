-- What `hosts set --ignore` lifts, with commas, and the edition of the host's credentials, or 0 if it has none.
ALTER TABLE host_rules ADD ignored text NOT NULL DEFAULT '', ADD credentials integer NOT NULL DEFAULT 0;

-- A host's cookies, and what a user gave to get into it. Both hold secrets.
CREATE TABLE host_sessions (
    host_id bigint PRIMARY KEY,
    edition integer NOT NULL DEFAULT 0,  -- rises when a user changes `access`, which voids what a visit would save
    changed_at timestamptz,  -- a page that was fetched before this was fetched with other rights
    access text,  -- JSON: see HostAccess
    state text,  -- JSON: see SessionState
    trouble text  -- why its login fails
) WITH (fillfactor = 70);
CREATE INDEX host_sessions_access ON host_sessions (host_id) WHERE access IS NOT NULL;
