-- The payload digests that imported records gave it. A revisit in a later import may name its original by nothing else.
ALTER TABLE bodies ADD imported_as text[];
ALTER TABLE bodies ALTER imported_as SET STATISTICS 0;
CREATE INDEX bodies_imported ON bodies USING gin (imported_as) WITH (fastupdate = off) WHERE imported_as IS NOT NULL;
