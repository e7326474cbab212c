"""PostgreSQL as companies configure it."""

from pipeline.rig import longline, rows, tree
from servers.rig import sql

WITHOUT_IDENTITY = """
    SELECT relname FROM pg_class c
    WHERE relnamespace = 'longline'::regnamespace AND relkind IN ('r', 'p') AND relreplident <> 'f'
      AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indimmediate AND (indisprimary OR indisreplident))
"""


def test_every_table_has_a_replica_identity_so_that_all_can_be_published(by_url, site):
    url, targets = by_url["LONGLINE_DATABASE_URL"], tree(site, 6)
    sql(url, "CREATE PUBLICATION everything FOR ALL TABLES")
    done = longline("crawl", site.url(), "--delay", 0, **by_url)
    assert done.returncode == 0, done.stderr
    assert sql(url, WITHOUT_IDENTITY) == [], "give it a primary key, or REPLICA IDENTITY FULL"
    assert len(rows("export", "--since", 0, **by_url)) == len(targets)
