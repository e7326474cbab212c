-- What stores have added to `batches.used` and to the counts of a run, until the dispatcher moves it there.
CREATE TABLE batch_steps (
    batch_id integer NOT NULL,
    run integer,
    pages integer NOT NULL,
    new integer NOT NULL,
    changed integer NOT NULL,
    unchanged integer NOT NULL,
    gone integer NOT NULL,
    failed integer NOT NULL
);
CREATE INDEX batch_steps_run ON batch_steps (batch_id, run);
ALTER TABLE batch_steps REPLICA IDENTITY FULL;

-- Lanes that were locked when a store gave them work. The next round of leases wakes them.
CREATE TABLE wakes (
    host_id bigint NOT NULL,
    batch_id integer NOT NULL,
    kind text NOT NULL
);
CREATE INDEX wakes_lane ON wakes (batch_id, host_id, kind);
ALTER TABLE wakes REPLICA IDENTITY FULL;
