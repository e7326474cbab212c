ALTER TABLE pages
    ADD similar_to uuid,  -- an earlier document that it resembles, and that has no `similar_to` itself
    ADD stands_in_for uuid,  -- the failing page that it would else be folded into
    ADD failing boolean NOT NULL DEFAULT false,  -- its last answer was an error, and the copy from before stands
    ADD plain_hash bytea,  -- of its text alone, where `text_hash` covers fields too
    ADD copy_keys bigint[];  -- what it claims in `bands` besides its own, if it resembles another page
ALTER TABLE pages ALTER similar_to SET STATISTICS 10, ALTER stands_in_for SET STATISTICS 10,
    ALTER failing SET STATISTICS 10, ALTER copy_keys SET STATISTICS 0, ALTER plain_hash SET STATISTICS 0;
UPDATE pages SET failing = true WHERE state IN ('stored', 'duplicate') AND starts_with(detail, 'the last visit failed');

CREATE INDEX pages_similar ON pages (similar_to) WHERE similar_to IS NOT NULL;
CREATE INDEX pages_similar_canonical ON pages (canonical) WHERE similar_to IS NOT NULL AND canonical IS NOT NULL;
CREATE INDEX pages_standing_in ON pages (stands_in_for) WHERE stands_in_for IS NOT NULL;
-- An id starts with its host's, so an original's copies on one host are a range.
DROP INDEX pages_original;
CREATE INDEX pages_original ON pages (original, url_id) WHERE original IS NOT NULL;

-- A new `similar_to` is a change too: a reader who leaves similar pages out must hear when one has become the first.
ALTER TABLE change_log ADD similar_before text, ADD similar_after text;
CREATE OR REPLACE FUNCTION log_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO longline.change_log (url_id, after) SELECT url_id, version_at FROM added WHERE state = 'stored';
    ELSE
        INSERT INTO longline.change_log (url_id, before, after, similar_before, similar_after)
        SELECT url_id, max(before), max(after), max(similar_before), max(similar_after) FROM (
            SELECT url_id, version_at AS before, NULL AS after, similar_to::text AS similar_before, NULL AS similar_after
            FROM removed WHERE state = 'stored'
            UNION ALL SELECT url_id, NULL, version_at, NULL, similar_to::text FROM added WHERE state = 'stored'
        ) sides GROUP BY url_id
        HAVING (max(before), max(similar_before)) IS DISTINCT FROM (max(after), max(similar_after))
        ON CONFLICT (began_at, transaction_id, url_id)
        DO UPDATE SET after = excluded.after, similar_after = excluded.similar_after;
    END IF;
    RETURN NULL;
END $$;
