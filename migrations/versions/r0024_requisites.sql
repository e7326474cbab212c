-- What pages need to be shown. The ids differ from those of pages; the captures are in `versions` and `confirmations`.
CREATE TABLE requisites (
    url_id uuid PRIMARY KEY,
    page_id uuid NOT NULL,  -- the id that its URL has as a page
    url text NOT NULL,
    role text NOT NULL,
    root uuid,  -- the page that first brought it, and against whose limit it counts
    found_at timestamptz NOT NULL DEFAULT now(),
    state text NOT NULL,
    reason text,
    detail text,
    status smallint,
    checked_at timestamptz,
    checked_by integer,  -- a refusal holds only for that batch
    version_at timestamptz,
    etag text,
    last_modified text
) WITH (fillfactor = 85);
CREATE INDEX requisites_page ON requisites (page_id);
CREATE INDEX requisites_root ON requisites (root, found_at);

-- Who needs each requisite: a page, another requisite, or under an id made of its number a batch.
CREATE TABLE requisite_uses (
    user_id uuid,
    requisite_id uuid,
    nested boolean NOT NULL,  -- the user is a requisite
    place integer NOT NULL,  -- those from `max_requisites` on are not fetched
    since timestamptz NOT NULL,
    until timestamptz,  -- -infinity once the user is erased
    PRIMARY KEY (user_id, requisite_id)
);
CREATE INDEX requisite_uses_requisite ON requisite_uses (requisite_id);
CREATE INDEX requisite_uses_ended ON requisite_uses (until) WHERE until IS NOT NULL;

ALTER TABLE versions ADD request_record uuid;
ALTER TABLE versions ALTER request_record SET STATISTICS 10;
ALTER TABLE confirmations ADD request_record uuid;
