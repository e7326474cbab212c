"""The pages that the index lacks because their text was damaged or lost. They are tried until they can be read."""

from sqlalchemy import Connection, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.documents import Document, find_document, with_text
from longline.query.search import labels
from longline.query.search.segments import Builder, Hashes
from longline.query.search.stored_segments import add_segment
from longline.state.search_tables import note_unread

_AT_ONCE = 200

_LONGEST_UNTRIED = text(f"""
    SELECT url_id, (SELECT state = 'stored' FROM pages WHERE url_id = u.url_id) AS live FROM search_unread u
    WHERE tried_at <= now() - make_interval(secs => :rest) ORDER BY tried_at LIMIT {_AT_ONCE}
""")


def add_page(builder: Builder, page: str, listed: Document, connection: Connection, damage: Damage) -> bool:
    """False if its text cannot be read."""
    with damage.of_page(listed.url):
        for document in with_text(connection.engine, listed._stored.storage, [listed]):
            builder.add(page, document.title or "", document.text, labels.of_page(document.host, document.language))
        return True
    return False


def retry_some(storage: StorageLocation, rest: float, damage: Damage, connection: Connection) -> bool:
    """Of those not tried for `rest` seconds. True if any was mended, so that more may be."""
    builder, tried, unread = Builder(Hashes()), [], []
    for page, live in connection.execute(_LONGEST_UNTRIED, {"rest": rest}).all():
        tried.append(page)
        listed = find_document(connection, storage, page) if live else None
        if listed and not add_page(builder, page, listed, connection, damage):
            unread.append(page)
        if builder.is_full:
            break
    note_unread(connection, tried, unread)
    add_segment(connection, builder.finish())
    return len(unread) < len(tried)
