ALTER TABLE batches
    ADD expires_at timestamptz,  -- of the hidden batch in which `fetch` gets one page
    ADD deleting boolean NOT NULL DEFAULT false;

-- False where the URL is erased with its batch, and may be fetched again.
ALTER TABLE purges ADD bars boolean NOT NULL DEFAULT true;
