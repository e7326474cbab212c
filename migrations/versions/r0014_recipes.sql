-- The selectors of `hosts set`, as JSON.
ALTER TABLE host_rules ADD site_rules text;

ALTER TABLE versions
    ADD recipe text,  -- the extractor, site rules and folding by which it was read, as JSON; null from release 1
    ADD outline_hash bytea,  -- of its content's headings and link targets; null from release 1
    ADD unmatched text[],  -- the site rules that matched nothing on it
    ADD was_changed boolean;  -- against the version before; kept only once it has been read again
ALTER TABLE versions ALTER recipe SET STATISTICS 10, ALTER outline_hash SET STATISTICS 0,
    ALTER unmatched SET STATISTICS 0, ALTER was_changed SET STATISTICS 0;
CREATE INDEX versions_unmatched ON versions (url_id) WHERE unmatched IS NOT NULL AND superseded_at IS NULL;
