CREATE TABLE tokens (
    digest bytea PRIMARY KEY,  -- SHA-256 of the token, which is random and long, so a quick hash is enough
    name text NOT NULL UNIQUE,
    role text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz  -- of one that a running command keeps renewing
);

-- Browsers that have signed in.
CREATE TABLE console_sessions (
    digest bytea PRIMARY KEY,  -- of the cookie
    token bytea NOT NULL REFERENCES tokens ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- It has seeds that came over HTTP, so the address guard holds even for hosts that the operator has seeded.
ALTER TABLE batches ADD guarded boolean NOT NULL DEFAULT false;

CREATE INDEX hosts_name ON hosts (name);
CREATE INDEX members_failed ON members (url_id) WHERE state IN ('failed', 'gone');
