-- Each enqueue, recrawl or retry of a batch, and what became of the pages meanwhile.
CREATE TABLE runs (
    batch_id integer,
    number integer,
    kind text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    ending text,  -- 'done', 'cancelled', or 'continued' by the next run
    not_before timestamptz NOT NULL DEFAULT now(),  -- it cannot end while its seeds are going in
    covers_until timestamptz,  -- recrawls that come due before this are its own, and later ones the next run's
    since bigint NOT NULL,  -- the change feed's head as it began
    new bigint NOT NULL DEFAULT 0,
    changed bigint NOT NULL DEFAULT 0,
    unchanged bigint NOT NULL DEFAULT 0,
    gone bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (batch_id, number)
) WITH (fillfactor = 50);
CREATE UNIQUE INDEX runs_open ON runs (batch_id) WHERE ended_at IS NULL;
