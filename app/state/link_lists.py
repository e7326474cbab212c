"""Owns `link_lists`: the link targets that recur on a host's pages. A list only grows, so references to it hold."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

from sqlalchemy import Connection, Engine, text

from longline.core.urls.keys import host_id_of, id_range
from longline.core.urls.packed_links import COUNT_BYTES
from longline.core.urls.shared_links import SharedList, as_bytes, expand, list_number, next_list, words_of
from longline.state.db.engine import as_array, transact

Lists = tuple[bytes | None, bytes | None]  # a page's followed links, and its others

_SHORTEST_SHARED = COUNT_BYTES + 3 * 8
# Nobody waits for a list: whoever finds the newest taken uses an older one, or begins another.
_TAKE = text("""
    SELECT host, number, words FROM unnest(CAST(:hosts AS bigint[])) AS host, LATERAL (
        SELECT number, words FROM link_lists WHERE host_id = host ORDER BY number DESC LIMIT 1 FOR UPDATE SKIP LOCKED) l
""")
_READ = text("""
    SELECT number, (SELECT words FROM link_lists l WHERE (l.host_id, l.number) = (wanted.host, wanted.number))
    FROM unnest(CAST(:hosts AS bigint[]), CAST(:numbers AS bigint[])) AS wanted(host, number)
""")
_BEGIN = text("INSERT INTO link_lists (host_id, words) VALUES (:host, :words) RETURNING number")
_EXTEND = text("UPDATE link_lists SET words = :words WHERE (host_id, number) = (:host, :number)")
# A search reads all the host's pages, so it is due only when its lists have doubled.
_HOSTS_DUE = text("""
    SELECT host_id FROM link_lists WHERE host_id > :after GROUP BY 1
    HAVING count(*) >= 2 * greatest(count(*) FILTER (WHERE checked), 1) ORDER BY 1 LIMIT 100
""")
_UNUSED = """
    number IN (
        SELECT number FROM link_lists WHERE host_id = :host EXCEPT
        SELECT link_list_of(own) FROM pages, LATERAL (VALUES (links), (nofollow)) AS lists(own)
        WHERE url_id BETWEEN :first AND :last)
"""
_LOCK_UNUSED = text(f"SELECT number FROM link_lists WHERE host_id = :host AND {_UNUSED} FOR UPDATE SKIP LOCKED")
_REMOVE_UNUSED = text(f"DELETE FROM link_lists WHERE host_id = :host AND number = ANY(:numbers) AND {_UNUSED}")
_MARK_CHECKED = text("""
    UPDATE link_lists SET checked = true WHERE host_id = :host AND number = ANY(ARRAY(
        SELECT number FROM link_lists WHERE host_id = :host AND NOT checked FOR UPDATE SKIP LOCKED))
""")


def share(connection: Connection, by_page: Mapping[str, Lists]) -> dict[str, Lists]:
    """Shortens packed links. What it returns must be stored in the same transaction."""
    by_host: dict[int, list[bytes]] = defaultdict(list)
    for page, lists in by_page.items():
        if values := [packed for packed in lists if packed and len(packed) >= _SHORTEST_SHARED]:
            by_host[host_id_of(page)] += values
    rows = connection.execute(_TAKE, {"hosts": as_array(by_host)}) if by_host else ()
    taken = {host: (number, words) for host, number, words in rows}
    shared = {host: _extend(connection, host, *taken.get(host, (None, b"")), own) for host, own in by_host.items()}
    shortened = dict(by_page)
    for page, (followed, others) in by_page.items():
        if own := shared.get(host_id_of(page)):
            shortened[page] = followed and own.shorten(followed), others and own.shorten(others)
    return shortened


def _extend(
    connection: Connection, host: int, number: int | None, stored: bytes, values: list[bytes]
) -> SharedList | None:
    before = words_of(stored)
    words = next_list(before, values)
    if not words:
        return None
    if number is None or words[: len(before)] != before:
        number = connection.execute(_BEGIN, {"host": host, "words": as_bytes(words)}).scalar_one()
    elif words != before:
        connection.execute(_EXTEND, {"host": host, "number": number, "words": as_bytes(words)})
    return SharedList(number, words)


def resolve(connection: Connection, rows: Sequence[tuple[str, bytes]]) -> list[tuple[str, bytes]]:
    """Pages with their stored links as packed ones, from one snapshot. It is several times faster than the SQL."""
    numbers = [list_number(stored) for _, stored in rows]
    hosts = {number: host_id_of(page) for number, (page, _) in zip(numbers, rows, strict=True) if number}
    wanted = {"hosts": as_array(hosts.values()), "numbers": as_array(hosts)}
    lists: dict[int, bytes] = dict(connection.execute(_READ, wanted).all())
    return [
        (page, stored if number is None else expand(stored, lists[number]) if lists[number] else b"")
        for number, (page, stored) in zip(numbers, rows, strict=True)
    ]


def remove_unused(connection: Connection, host: int) -> None:
    """It looks again once it has the locks, as a store may have come to use one meanwhile."""
    first, last = id_range(host)
    of_host = {"host": host, "first": first, "last": last}
    if numbers := connection.scalars(_LOCK_UNUSED, of_host).all():
        connection.execute(_REMOVE_UNUSED, of_host | {"numbers": numbers})
    connection.execute(_MARK_CHECKED, {"host": host})


def remove_outdated(engine: Engine) -> None:
    """Those that no page uses any more."""
    after = -(2**63)
    while True:
        with engine.connect() as connection:
            hosts = connection.scalars(_HOSTS_DUE, {"after": after}).all()
        if not hosts:
            return
        for after in hosts:
            transact(engine, partial(remove_unused, host=after))
