-- A URL's id is its host's 64-bit hash followed by its own, so every key that starts with it leads with the host.
-- The big tables have no foreign keys: each would cost a row lock for every link found.

CREATE FUNCTION host_of(url_id uuid) RETURNS bigint LANGUAGE sql IMMUTABLE
    AS $$ SELECT ('x' || left(replace(url_id::text, '-', ''), 16))::bit(64)::bigint $$;

-- One row. The id prefixes this corpus's Redis keys, so that several corpora can share a Redis.
CREATE TABLE corpus (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    created_at timestamptz NOT NULL DEFAULT now(),
    ranked_at timestamptz,  -- when `ranks` was computed
    ranked_pages bigint NOT NULL DEFAULT 0
);
INSERT INTO corpus DEFAULT VALUES;

-- Values of `config set` (run = '') and of running commands, which keep renewing theirs.
CREATE TABLE settings (
    key text,
    run text,
    value jsonb NOT NULL,
    set_at timestamptz NOT NULL,
    renewed_at timestamptz,
    PRIMARY KEY (key, run)
);

CREATE TABLE batches (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    identity text UNIQUE,  -- digest of the seeds, scope and filters of a batch that was given no name
    scope text NOT NULL,
    include text[] NOT NULL,
    exclude text[] NOT NULL,
    max_pages bigint,
    max_pages_per_host bigint,
    max_depth integer,
    priority integer NOT NULL,
    topic text,
    recrawl text,  -- its rule; with none, pages are recrawled adaptively and the limits never renew
    renews_at timestamptz,  -- when its page limits next start afresh
    renewing_since timestamptz,  -- they wait for its seeds to be read again
    strategy text NOT NULL DEFAULT 'best-first',  -- by which its frontier is ranked at present
    trust_scale double precision NOT NULL DEFAULT 1,  -- pages that a unit of trust buys
    revision integer NOT NULL DEFAULT 1,  -- rises when the rules change, which outdates the workers' caches
    judged integer NOT NULL DEFAULT 1,  -- the revision by which the refused URLs were last judged
    used bigint NOT NULL DEFAULT 0,  -- pages counted against max_pages
    stale_before timestamptz,  -- a page last checked before this is fetched again when the batch reaches it
    cancelled boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 30);

CREATE TABLE seeds (
    batch_id integer,
    key uuid,  -- the URL's id, or a digest of the text if it is no URL
    position bigint GENERATED ALWAYS AS IDENTITY,
    text text NOT NULL,
    error text,
    weight double precision,
    PRIMARY KEY (batch_id, key)
);

-- What a batch may fetch: a registered domain, a host without "www.", or such a host and a folder.
CREATE TABLE scopes (
    batch_id integer,
    digest uuid,  -- md5 of the key, which may be too long for an index
    key text NOT NULL,
    PRIMARY KEY (batch_id, digest)
);

CREATE TABLE hosts (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    domain_id bigint NOT NULL,  -- the hash of its registered domain
    seeded boolean NOT NULL DEFAULT false,  -- a seed on a data folder names it, so it may have a private address
    crawl_delay double precision NOT NULL DEFAULT 0,
    last_request_at timestamptz,  -- when the last request ended; the gap counts from here
    next_at timestamptz,  -- no request before this: Retry-After, backing off, or parked
    wanted_until timestamptz,  -- kept free for another host, whose robots.txt redirects here
    lease uuid,  -- the visit that may send it requests, until that visit expires
    failures integer NOT NULL DEFAULT 0,  -- in a row
    failing_since timestamptz,
    trouble text,
    trouble_detail text,
    answering_origin text,
    head_first boolean NOT NULL DEFAULT false  -- it ignores conditional requests, so recrawls ask with HEAD
) WITH (fillfactor = 70);
CREATE INDEX hosts_failing ON hosts (failing_since) WHERE failing_since IS NOT NULL;

-- Every URL that was ever seen, in the shortest spelling that a page or a seed gave it.
CREATE TABLE urls (
    id uuid PRIMARY KEY,
    url text NOT NULL
);

-- What became of a URL in a batch. Once `reached`, its state and reason follow those of the page.
CREATE TABLE members (
    url_id uuid,
    parent uuid,
    batch_id integer,
    depth integer NOT NULL,
    reached boolean NOT NULL DEFAULT false,
    padded boolean NOT NULL DEFAULT false,  -- so far found only with tracking parameters or a session id
    state text NOT NULL,
    reason text,
    detail text,
    merit real[] NOT NULL DEFAULT '{1,1,0,0,0,0}',  -- what its priority is made of: see Merit in outcomes.py
    due_at timestamptz,  -- its next recrawl
    modified timestamptz,  -- as a sitemap or feed last said
    period real,  -- a sitemap's changefreq, in seconds
    topic_score real,  -- of the page's own text, in a batch with a topic
    PRIMARY KEY (url_id, batch_id)
) WITH (fillfactor = 85);
-- Queries ask for these indexes by writing `batch_id + 0`. Any other must use the key: the planner believes a new batch
-- to be empty, and would read all of it for each URL.
CREATE INDEX members_batch ON members ((batch_id + 0), due_at);

-- Counts of members, and under batch 0 of pages, as signed steps, so that writers never wait for one another.
-- The dispatcher sums them up.
CREATE TABLE tallies (
    batch_id integer NOT NULL,
    state text NOT NULL,
    reason text,
    count bigint NOT NULL
);

CREATE FUNCTION tally_members() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO longline.tallies SELECT batch_id, state, reason, count(*) FROM added GROUP BY 1, 2, 3;
    END IF;
    IF TG_OP <> 'INSERT' THEN
        INSERT INTO longline.tallies SELECT batch_id, state, reason, -count(*) FROM removed GROUP BY 1, 2, 3;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER tally_inserts AFTER INSERT ON members REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION tally_members();
CREATE TRIGGER tally_updates AFTER UPDATE ON members REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION tally_members();
CREATE TRIGGER tally_deletes AFTER DELETE ON members REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION tally_members();

-- Work that is left. Kinds: 'page' (reach it for the first time), 'retry' (the same, after a failed try),
-- 'walk' (follow its stored links again), 'recrawl', 'listing' (read a sitemap or feed for the first time), 'poll'.
CREATE TABLE frontier (
    url_id uuid,
    host_id bigint NOT NULL,
    rank double precision NOT NULL,  -- lowest first
    position bigint GENERATED ALWAYS AS IDENTITY,
    due_at timestamptz NOT NULL DEFAULT now(),
    batch_id integer,
    depth integer NOT NULL,
    hops smallint NOT NULL DEFAULT 0,
    tries smallint NOT NULL DEFAULT 0,
    lost smallint NOT NULL DEFAULT 0,  -- visits that held it and never ended
    kind text NOT NULL,
    last_error text,
    merit real[] NOT NULL,
    PRIMARY KEY (url_id, batch_id)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX frontier_order ON frontier (host_id, batch_id, kind, rank, position);
CREATE INDEX frontier_age ON frontier (host_id, batch_id, kind, position);

-- One queue of the frontier. `ready_at` is when to look at it next, or null while it has nothing to hand out.
CREATE TABLE lanes (
    host_id bigint,
    batch_id integer,
    kind text,
    ready_at timestamptz,
    soon boolean NOT NULL DEFAULT false,  -- ready within a minute; this keeps parked hosts out of lanes_best
    rank double precision,  -- of its best URL
    used bigint NOT NULL DEFAULT 0,  -- pages counted against max_pages_per_host
    PRIMARY KEY (host_id, batch_id, kind)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX lanes_ready ON lanes (batch_id, kind, ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX lanes_best ON lanes (batch_id, kind, rank, ready_at) WHERE soon;
CREATE INDEX lanes_later ON lanes (ready_at) WHERE NOT soon AND ready_at IS NOT NULL;

-- For batches of scope `any`: how much each registered domain links to each other one, and its budget of pages.
CREATE TABLE domain_links (
    batch_id integer,
    source bigint,
    target bigint,
    weight real NOT NULL,
    PRIMARY KEY (batch_id, source, target)
) WITH (fillfactor = 85);

CREATE TABLE domains (
    batch_id integer,
    id bigint,
    seed boolean NOT NULL DEFAULT false,
    budget bigint NOT NULL DEFAULT 0,
    used bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (batch_id, id)
) WITH (fillfactor = 70);

-- Visits under way. Stages: 'sent', 'fetching', 'fetched'.
CREATE TABLE visits (
    token uuid PRIMARY KEY,
    host_id bigint NOT NULL,
    batch_id integer NOT NULL,
    kind text NOT NULL,
    size integer NOT NULL,  -- pages reserved from the batch's limits
    rank double precision,  -- of its best URL
    stage text NOT NULL DEFAULT 'sent',
    expires_at timestamptz NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX visits_host ON visits (host_id);

-- The URLs' leases: only the visit that holds a URL may fetch it and write its page.
CREATE TABLE claims (
    url_id uuid PRIMARY KEY,
    visit uuid NOT NULL
);
CREATE INDEX claims_visit ON claims (visit);

-- The present state of each URL that was requested.
CREATE TABLE pages (
    url_id uuid PRIMARY KEY,
    checked_at timestamptz NOT NULL,
    version_at timestamptz,  -- names its current row in `versions`
    status smallint,
    attempts smallint NOT NULL,
    misses smallint NOT NULL DEFAULT 0,  -- 404s in a row since it was last stored
    stale boolean NOT NULL DEFAULT false,  -- when first fetched, it said nothing that its host had not said
    state text NOT NULL,
    reason text,
    detail text,
    location uuid,  -- where it redirects
    canonical uuid,
    original uuid,  -- the page that it is folded into
    similarity real,
    content_hash bytea,
    text_hash bytea,
    bands bigint[],
    sketch bytea,
    links bytea,  -- ids, packed as in frontier/link_lists.py
    nofollow bytea
) WITH (toast_tuple_target = 8160);
-- Hashes do not compress, and trying costs time.
ALTER TABLE pages ALTER links SET STORAGE EXTERNAL, ALTER nofollow SET STORAGE EXTERNAL,
    ALTER sketch SET STORAGE EXTERNAL;
CREATE INDEX pages_original ON pages (original) WHERE original IS NOT NULL;

CREATE FUNCTION tally_pages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP <> 'DELETE' THEN
        INSERT INTO longline.tallies SELECT 0, state, reason, count(*) FROM added GROUP BY 2, 3;
    END IF;
    IF TG_OP <> 'INSERT' THEN
        INSERT INTO longline.tallies SELECT 0, state, reason, -count(*) FROM removed GROUP BY 2, 3;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER tally_inserts AFTER INSERT ON pages REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION tally_pages();
CREATE TRIGGER tally_updates AFTER UPDATE ON pages REFERENCING NEW TABLE AS added OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION tally_pages();
CREATE TRIGGER tally_deletes AFTER DELETE ON pages REFERENCING OLD TABLE AS removed
    FOR EACH STATEMENT EXECUTE FUNCTION tally_pages();

-- Each response that is in the WARC files. `record` has its headers; `bodies` says which record has its body.
CREATE TABLE versions (
    url_id uuid,
    fetched_at timestamptz,
    record uuid NOT NULL,
    text_record uuid,
    status smallint NOT NULL,
    seconds real NOT NULL,
    size integer,  -- of the decoded body
    url text NOT NULL,
    content_hash bytea,
    text_hash bytea,
    charset text,
    title text,
    description text,
    language text,
    published_at text,
    canonical_url text,
    notes text[] NOT NULL,
    PRIMARY KEY (url_id, fetched_at)
);

-- The one response record that holds each distinct body, and what a revisit record says to name it.
CREATE TABLE bodies (
    content_hash bytea PRIMARY KEY,
    record uuid NOT NULL,
    fetched_at timestamptz NOT NULL,
    url text NOT NULL,
    payload_digest text NOT NULL
);

-- The index of duplicates: each band belongs to the first original that had it.
CREATE TABLE bands (
    band bigint PRIMARY KEY,
    url_id uuid NOT NULL
);

CREATE TABLE warc_files (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    folder text NOT NULL,  -- where it was written; readers try their own storage_dir first
    length bigint NOT NULL DEFAULT 0,  -- committed bytes; recovery cuts the file back to this
    sealed boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 50);

CREATE TABLE records (
    id uuid PRIMARY KEY,  -- the WARC-Record-ID
    start bigint NOT NULL,
    length integer NOT NULL,
    file_id integer NOT NULL
);

-- The evidence that a host copies the site at `origin`, path for path.
CREATE TABLE mirrors (
    host_id bigint PRIMARY KEY,
    origin text NOT NULL,
    score integer NOT NULL,
    marked boolean NOT NULL DEFAULT false
);

-- PageRank of the live documents, replaced as a whole. The scores sum to 1.
CREATE TABLE ranks (
    url_id uuid PRIMARY KEY,
    pagerank real NOT NULL
);

-- For finding traps: what each URL shape of a host has yielded, as JSON, and hashes of the phrases it said last.
CREATE TABLE host_yields (
    host_id bigint PRIMARY KEY,
    shapes text,
    phrases bytea NOT NULL DEFAULT ''
);
ALTER TABLE host_yields ALTER phrases SET STORAGE EXTERNAL;

-- The ids that fetched URLs would have without one of their parameters.
CREATE TABLE variants (
    id uuid PRIMARY KEY
);

-- What recrawls know of a page: how to ask whether it has changed, and how often it has (see freshness/rate.py).
CREATE TABLE checks (
    url_id uuid PRIMARY KEY,
    history real[] NOT NULL,
    etag text,
    last_modified text
) WITH (fillfactor = 85);

-- A batch's sitemaps and feeds. `url_id` differs from that of a page with the same URL.
-- States: 'queued', 'read', 'redirected', 'skipped', 'failed', 'removed'.
CREATE TABLE listings (
    url_id uuid,
    batch_id integer,
    url text NOT NULL,
    kind text,  -- 'sitemap' or 'feed', once it is known
    given boolean NOT NULL,  -- by a user
    found_on text,
    depth integer NOT NULL,
    hops smallint NOT NULL,  -- indexes and redirects that led to it
    state text NOT NULL,
    reason text,
    detail text,
    entries integer,
    checked_at timestamptz,
    due_at timestamptz,
    seconds double precision,  -- between its reads
    digest bytea,
    etag text,
    last_modified text,
    hub text,  -- WebSub's
    topic_url text,
    pushed_until timestamptz,  -- a hub has promised deliveries until then
    PRIMARY KEY (url_id, batch_id)
);
CREATE INDEX listings_due ON listings ((batch_id + 0), due_at);
