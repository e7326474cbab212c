-- Answers of one host that are alike, and may not be real.
CREATE TABLE walls (
    id uuid PRIMARY KEY,
    host_id bigint NOT NULL,
    kind text NOT NULL,
    phase text NOT NULL,
    description text NOT NULL,
    size integer NOT NULL,  -- URLs held
    began_at timestamptz NOT NULL,
    ended_at timestamptz,
    probe_at timestamptz,
    evidence text NOT NULL  -- all of it, as JSON: see Wall in core/walls.py
);
CREATE INDEX walls_host ON walls (host_id, began_at);
CREATE INDEX walls_probe ON walls (probe_at) WHERE probe_at IS NOT NULL;
CREATE INDEX walls_age ON walls ((coalesce(ended_at, began_at)));
CREATE INDEX walls_standing ON walls (kind) INCLUDE (size) WHERE phase = 'standing';

CREATE TABLE held_urls (
    url_id uuid PRIMARY KEY,
    wall uuid NOT NULL,
    cleared boolean NOT NULL,  -- the same answer will now be taken as real
    rounds smallint NOT NULL,  -- how often it has been cleared
    asked_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX held_urls_wall ON held_urls (wall, asked_at);

ALTER TABLE hosts
    ADD wall text,  -- describes one that hides all its pages
    ADD walled_until timestamptz;  -- no request before this

-- An answer that is held back is archived like a 304, but confirms no version.
ALTER TABLE confirmations ALTER version_at DROP NOT NULL;
