-- The servers on which the corpus has lived. A promoted standby or a restored dump may lack the last commits.
CREATE TABLE incarnations (
    system_id bigint NOT NULL,
    timeline bigint NOT NULL,
    table_id bigint NOT NULL,  -- of `corpus`, which a restore makes anew
    began_at timestamptz NOT NULL DEFAULT now(),
    head bigint NOT NULL,  -- of the change feed, at that moment
    promoted boolean NOT NULL,
    longest_deadline double precision,  -- among the batches' own values of `fetch_deadline`
    PRIMARY KEY (system_id, timeline, table_id)
);

ALTER TABLE warc_files ADD replaced_at timestamptz;
