"""Takes pages out of the corpus's documents, and finds their duplicates a new original."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection, text

from longline.core.settings.model import Settings
from longline.pipeline.dedup import folding
from longline.state.db.engine import as_array

_LOCK_PAGES = text("SELECT FROM pages WHERE url_id = ANY(CAST(:ids AS uuid[])) ORDER BY url_id FOR NO KEY UPDATE")
_FOLLOW_PAGES = text("""
    UPDATE members m SET state = p.state, reason = p.reason FROM pages p
    WHERE p.url_id = ANY(CAST(:ids AS uuid[])) AND m.url_id = p.url_id AND m.reached
""")


def withdraw(
    connection: Connection,
    ids: Collection[str],
    mark: Callable[[Connection, Collection[str]], None],
    settings: Settings,
) -> None:
    """`mark` gives the pages their new state."""
    connection.execute(_LOCK_PAGES, {"ids": as_array(ids)})
    _, duplicates = folding.dissolve(connection, ids)
    mark(connection, ids)
    withdrawn = set(ids)
    orphans = {page.id: page for page in duplicates if page.id not in withdrawn}
    folds = folding.fold(connection, list(orphans.values()), [], settings)
    regrouped = folding.prefer_canonical(connection, folds, orphans, settings)
    connection.execute(_FOLLOW_PAGES, {"ids": as_array([*ids, *orphans, *regrouped])})
