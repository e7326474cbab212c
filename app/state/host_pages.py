"""Reads which of a host's pages may turn out otherwise, now that a user has changed how it is entered or read."""

from collections import defaultdict
from collections.abc import Collection
from enum import StrEnum

from sqlalchemy import Connection, text

from longline.core.batch import FoundLink
from longline.core.urls.keys import id_range


class PageKind(StrEnum):
    """Each value is a condition on a page, as `p`."""

    ANY = "true"
    DOCUMENT = "p.state IN ('stored', 'duplicate')"
    # No document, or one whose copy stands because its last visit failed.
    KEPT_OUT = "p.state NOT IN ('stored', 'duplicate') OR p.detail IS NOT NULL"
    NOINDEX = "p.reason = 'noindex'"
    WITH_NOFOLLOW_LINKS = "p.nofollow IS NOT NULL"


def reached_by_batch(connection: Connection, host: int, kinds: Collection[PageKind]) -> dict[int, list[FoundLink]]:
    """The pages of any of these kinds. Their rows in the batches are locked."""
    query = text(f"""
        SELECT m.batch_id, m.url_id, (SELECT url FROM urls WHERE id = m.url_id), m.depth
        FROM members m JOIN pages p USING (url_id)
        WHERE m.url_id BETWEEN CAST(:first AS uuid) AND CAST(:last AS uuid) AND m.reached
          AND coalesce(p.reason, '') NOT IN ('not_html', 'listing', 'purged') AND ({" OR ".join(sorted(kinds))})
        ORDER BY m.url_id, m.batch_id FOR NO KEY UPDATE OF m
    """)
    first, last = id_range(host)
    by_batch = defaultdict(list)
    for batch, *link in connection.execute(query, {"first": first, "last": last}):
        by_batch[batch].append(FoundLink(*link))
    return by_batch
