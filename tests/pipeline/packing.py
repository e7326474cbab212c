"""Pages written straight into a corpus, with links and bands that overlap as those of real sites do."""

import random

from sqlalchemy import text

from longline.content.fingerprints.minhash import fingerprint
from longline.content.text.content import Content
from longline.core.parse_results import Signature
from longline.core.urls.packed_links import pack_links
from longline.state.db.engine import as_array, as_bytea, as_json

_WRITE = text("""
    INSERT INTO pages (url_id, links, nofollow, content_hash, bands, sketch, state, checked_at, attempts)
    SELECT *, 'stored', now(), 1 FROM json_to_recordset(:rows)
        AS p(id uuid, links bytea, nofollow bytea, content_hash bytea, bands bigint[], sketch bytea)
    ON CONFLICT (url_id) DO UPDATE SET links = excluded.links, nofollow = excluded.nofollow
""")


def key(host, number):
    return f"{host:016x}{random.Random(number).getrandbits(64):016x}"


def packed(page, links):
    return bytes.fromhex(pack_links(page, links)[2:])


def signature(page, words, title, headline=None, heading=None):
    prose = " ".join(words)
    found = fingerprint(Content(title, None, None, None, prose, prose, False, headline=headline, heading=heading))
    own = random.Random(page)
    return Signature(page, own.randbytes(32), [own.getrandbits(63), *found.bands], found.sketch, None)


def edition(chance, story):
    """Editions of a story share some of their bands."""
    return [f"w{chance.random()}" if chance.random() < 0.04 else f"s{story}w{place}" for place in range(80)]


def write(connection, links=None, signatures=()):
    rows = {page: {"id": page, "links": as_bytea(a), "nofollow": as_bytea(b)} for page, (a, b) in (links or {}).items()}
    for one in signatures:
        own = {"content_hash": as_bytea(one.content_hash), "bands": as_array(one.bands), "sketch": as_bytea(one.sketch)}
        rows[one.id] = rows.get(one.id, {"id": one.id}) | own
    connection.execute(_WRITE, {"rows": as_json(list(rows.values()))})


def scalar(connection, query):
    return connection.scalar(text(query))
