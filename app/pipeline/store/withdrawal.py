"""Takes pages out of the corpus's documents, and finds their duplicates a new original."""

from collections.abc import Callable, Collection

from sqlalchemy import Connection

from longline.core.settings.model import Settings
from longline.pipeline.dedup import folding
from longline.state import batch_changes, batch_urls, pages


def withdraw(
    connection: Connection,
    ids: Collection[str],
    mark: Callable[[Connection, Collection[str]], None],
    settings: Settings,
) -> None:
    """`mark` gives the pages their new state."""
    pages.lock(connection, ids)
    _, duplicates = folding.dissolve(connection, ids)
    batch_changes.note_copies(connection, ids)
    mark(connection, ids)
    withdrawn = set(ids)
    orphans = {page.id: page for page in duplicates if page.id not in withdrawn}
    regrouped = folding.fold_each(connection, orphans, [], settings).regrouped
    batch_urls.follow_pages(connection, [*ids, *orphans, *regrouped])
