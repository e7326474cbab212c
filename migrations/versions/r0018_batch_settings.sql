ALTER TABLE batches
    ADD settings jsonb NOT NULL DEFAULT '{}',  -- its own values
    ADD defaulted text[] NOT NULL DEFAULT '{}',  -- those of them that came from a Crawler's arguments
    ADD command text,  -- the last one that worked on it, as `settings.run` names it
    ADD delay double precision,  -- its gap at present, for the dispatcher; null for the corpus's
    ADD paused text;  -- why, while it is

-- False for a command's flag that is meant only for the batches on which that command works.
ALTER TABLE settings ADD for_all boolean NOT NULL DEFAULT true;

-- The batch that first stored the document. Where that is unknown or gone, the oldest that holds it stands in.
ALTER TABLE pages ADD reader integer;
ALTER TABLE pages ALTER reader SET STATISTICS 0;

-- The batch of its last visit, whose gap holds until the next request.
ALTER TABLE hosts ADD last_batch integer;
