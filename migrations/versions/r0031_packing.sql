-- Link targets that recur on a host's pages, as core/urls/shared_links.py describes.
CREATE TABLE link_lists (
    host_id bigint,
    number bigint GENERATED ALWAYS AS IDENTITY,
    checked boolean NOT NULL DEFAULT false,  -- it has been through a search for unused lists
    words bytea NOT NULL,
    PRIMARY KEY (host_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE link_lists ALTER words SET STORAGE EXTERNAL;

-- The number of the list to which a value of `pages.links` or `pages.nofollow` refers, if any.
CREATE FUNCTION link_list_of(stored bytea) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN substr(stored, 1, 8) >= '\x80' THEN -('x' || encode(substr(stored, 1, 8), 'hex'))::bit(64)::bigint END
$$;

-- Such a value in the form of core/urls/packed_links.py, or null if its list is lost.
CREATE FUNCTION packed_links(page uuid, stored bytea) RETURNS bytea LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    list bigint := longline.link_list_of(stored);
    shared bytea;
    count_at integer;
BEGIN
    IF list IS NULL THEN
        RETURN stored;
    END IF;
    -- `|| ''` reads a value from its TOAST table just once.
    SELECT words || ''::bytea INTO shared FROM longline.link_lists
    WHERE host_id = ('x' || encode(substr(uuid_send(page), 1, 8), 'hex'))::bit(64)::bigint AND number = list;
    stored := stored || ''::bytea;
    count_at := 11 + 2 * (get_byte(stored, 8) * 256 + get_byte(stored, 9));
    RETURN substr(stored, count_at, 4) || (
        SELECT string_agg(
            substr(shared, 1 + 8 * (code >> 5), 8 * (code >> 1 & 15))
            || substr(stored, count_at + 4 + 8 * (so_far - literals), 8 * literals), '')
        FROM (
            SELECT code, literals, (sum(literals) OVER (ROWS UNBOUNDED PRECEDING))::integer AS so_far FROM (
                SELECT code, CASE WHEN code & 30 = 0 THEN code >> 5 ELSE code & 1 END AS literals FROM (
                    SELECT get_byte(stored, n) * 256 + get_byte(stored, n + 1) AS code
                    FROM (SELECT generate_series(10, count_at - 3, 2) AS n) places OFFSET 0) codes
            ) counted
        ) summed);
END $$;

-- Has a row while pages from before this revision are left to pack: those from `first_id` on.
CREATE TABLE repacking (
    first_id uuid PRIMARY KEY,
    done bigint NOT NULL DEFAULT 0
);
INSERT INTO repacking SELECT '00000000000000000000000000000000' WHERE EXISTS (SELECT FROM pages);

-- Reaching a URL changes `due_at`, which is indexed, so the spare room saves no index entries.
DO $$ BEGIN
    IF (SELECT relkind = 'r' FROM pg_class WHERE oid = 'members'::regclass) THEN
        ALTER TABLE members RESET (fillfactor);
    END IF;
END $$;
