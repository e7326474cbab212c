-- Notes and details are for people. What the program needs of them has columns of its own, filled here from the words
-- that release 1 wrote.

-- What a refusal rests on: a trap's shape, or the page's URL on a mirror's original.
ALTER TABLE members ADD subject text;
UPDATE members SET subject = CASE reason WHEN 'trap' THEN split_part(detail, ' ', 1)
                                         ELSE substr(detail, length('this host is a mirror: see ') + 1) END
WHERE NOT reached AND reason IN ('trap', 'mirror') AND NOT starts_with(detail, 'the path repeats ');

-- The status that made a host seem overloaded.
ALTER TABLE hosts ADD trouble_status smallint;
UPDATE hosts SET trouble_status = CAST(substring(trouble_detail FROM '^HTTP ([0-9]{3})$') AS smallint)
WHERE trouble = 'overloaded';

-- Whether the fast parser failed on it.
ALTER TABLE versions ADD fallback_parser boolean;
UPDATE versions SET fallback_parser = true
WHERE notes <> '{}' AND EXISTS (SELECT FROM unnest(notes) AS note WHERE starts_with(note, 'read by Beautiful Soup'));

-- For each plug-in that failed, its note: filters and the scorer on `members`, extractors on `versions`, and on `pages`
-- the handler of the last visit.
ALTER TABLE members ADD plugin_faults jsonb;
ALTER TABLE versions ADD plugin_faults jsonb;
ALTER TABLE pages ADD plugin_faults jsonb;
CREATE FUNCTION faults_in(notes text[]) RETURNS jsonb LANGUAGE sql IMMUTABLE AS $$
    SELECT jsonb_object_agg(found[2], found[1])
    FROM unnest(notes) AS note, regexp_match(note, '(plug-in ((?:(?! failed: ).)*) failed: .*)') AS found
    WHERE found IS NOT NULL
$$;
UPDATE members SET plugin_faults = faults_in(notes) WHERE notes IS NOT NULL;
UPDATE versions SET plugin_faults = faults_in(notes) WHERE strpos(CAST(notes AS text), 'plug-in ') > 0;
UPDATE pages SET plugin_faults = faults_in(ARRAY[detail]) WHERE strpos(detail, 'plug-in ') > 0;
DROP FUNCTION faults_in;
ALTER TABLE members DROP notes;

ALTER TABLE members ALTER subject SET STATISTICS 10, ALTER plugin_faults SET STATISTICS 0;
ALTER TABLE versions ALTER fallback_parser SET STATISTICS 10, ALTER plugin_faults SET STATISTICS 0;
ALTER TABLE pages ALTER plugin_faults SET STATISTICS 0;
