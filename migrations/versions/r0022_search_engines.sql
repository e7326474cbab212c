-- The index is now an engine's, outside the database. The next search builds it.
DROP TABLE search_index, search_segments, search_slots, search_blocks, search_unread;

-- The ids that were purged, in order. Each index remembers the last number that it has carried out.
CREATE TABLE search_erasures (
    number bigint PRIMARY KEY,
    first_id uuid NOT NULL,
    last_id uuid NOT NULL
);
