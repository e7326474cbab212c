-- A feed has one subscription, whichever batches read it. Those that we are leaving stay until their hub agrees.
-- The token and the secret are made here and are in no statement, as PostgreSQL logs the statements that fail.
CREATE TABLE subscriptions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    url_id uuid NOT NULL,  -- the feed's, in `listings`
    batch_id integer NOT NULL,  -- the batch in whose name the hub is visited
    hub text NOT NULL,  -- as the feed names it
    topic text NOT NULL,
    base text NOT NULL,  -- callback_url, as it was when the subscription was made
    token text NOT NULL DEFAULT replace(gen_random_uuid()::text, '-', ''),
    secret text NOT NULL DEFAULT replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', ''),
    mode text NOT NULL DEFAULT 'subscribe',  -- what we want: or 'unsubscribe'
    pending boolean NOT NULL DEFAULT false,  -- we have asked for it, and the hub has yet to verify that
    lease_until timestamptz,
    pinged boolean NOT NULL DEFAULT false,  -- the hub has announced news that no poll is yet sure to see
    home text NOT NULL,  -- the hub, after its permanent redirects
    endpoint text NOT NULL,  -- where the next request goes: `home`, or a hop from it
    host_id bigint NOT NULL,  -- of `endpoint`
    hops smallint NOT NULL DEFAULT 0,
    due_at timestamptz NOT NULL DEFAULT now(),  -- of the next request
    tries integer NOT NULL DEFAULT 0,  -- since the last lease was granted
    trouble text
) WITH (fillfactor = 70);
CREATE UNIQUE INDEX subscriptions_feed ON subscriptions (url_id) WHERE mode = 'subscribe';
CREATE INDEX subscriptions_due ON subscriptions (due_at);
CREATE INDEX subscriptions_host ON subscriptions (host_id, due_at);
CREATE INDEX subscriptions_pinged ON subscriptions (id) WHERE pinged;

CREATE INDEX listings_pushable ON listings (url_id) WHERE hub IS NOT NULL OR pushed_until IS NOT NULL;
