-- By event type, the webhook or Celery task that hears of it.
ALTER TABLE batches ADD receivers jsonb NOT NULL DEFAULT '{}';

-- The outbox. A row goes once its receiver has taken it.
CREATE TABLE events (
    position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    batch_id integer NOT NULL,
    type text NOT NULL,
    body json NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    due_at timestamptz NOT NULL DEFAULT now(),
    tries integer NOT NULL DEFAULT 0,
    trouble text
);
CREATE INDEX events_batch ON events (batch_id, type, position);

-- What a batch's feed has beyond the corpus's: pages that joined or left it unchanged, and the copies that stand in
-- for an original that it lacks. Commits write the log, and publishing moves that into `batch_changes`.
CREATE TABLE batch_change_log (
    batch_id integer NOT NULL,
    url_id uuid NOT NULL,
    has_left boolean NOT NULL DEFAULT false
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE TABLE batch_changes (
    url_id uuid,
    batch_id integer,
    position bigint NOT NULL,
    original uuid,  -- while it stands in for that page
    PRIMARY KEY (url_id, batch_id)
);
CREATE INDEX batch_changes_order ON batch_changes (batch_id, position);
CREATE INDEX batch_changes_original ON batch_changes (original, batch_id) WHERE original IS NOT NULL;

INSERT INTO batch_change_log SELECT batch_id, url_id FROM members WHERE reached AND state = 'duplicate';
