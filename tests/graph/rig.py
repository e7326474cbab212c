"""Writes a link graph straight into a corpus."""

from sqlalchemy import text

from longline.core.urls.keys import url_id
from longline.core.urls.packed_links import pack_links
from longline.state.db.engine import as_json

_ADD = text("""
    WITH given AS (
        SELECT * FROM json_to_recordset(:pages)
        AS p(id uuid, state text, location uuid, original uuid, links bytea, nofollow bytea)
    )
    INSERT INTO pages (url_id, state, location, original, links, nofollow, checked_at, attempts)
    SELECT *, now(), 1 FROM given
    ON CONFLICT (url_id) DO UPDATE SET links = excluded.links, state = excluded.state, checked_at = now()
""")


def url(number):
    return f"http://h{number % 5}.test/{number}"


def key(number):
    return url_id(url(number))


def row(number, links=(), *, nofollow=(), state="stored", location=None, original=None):
    page = key(number)
    return {
        "id": page,
        "state": state,
        "location": None if location is None else key(location),
        "original": None if original is None else key(original),
        "links": pack_links(page, map(key, links)),
        "nofollow": pack_links(page, map(key, nofollow)) if nofollow else None,
    }


def write(connection, *rows):
    connection.execute(_ADD, {"pages": as_json(rows)})


def store(engine, *rows):
    with engine.begin() as connection:
        write(connection, *rows)


def query(engine, statement, **parameters):
    with engine.begin() as connection:
        result = connection.execute(text(statement), parameters)
        return result.all() if result.returns_rows else None


def ranks(engine):
    return dict(query(engine, "SELECT url_id, pagerank FROM ranks"))
