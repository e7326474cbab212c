"""Owns `publications` and `publication_log`: where tables are published, and what triggers found outdated there."""

from collections.abc import Iterator, Sequence
from enum import IntFlag
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.state.db.locks import PUBLISH_LOCK, try_lock

_FIND = text("SELECT id, rounds FROM publications WHERE destination = :destination")
_TRACK = text("""
    INSERT INTO publications (destination, rounds) VALUES (:destination, '{}')
    ON CONFLICT (destination) DO UPDATE SET rounds = '{}' RETURNING id
""")
_SET_ROUNDS = text("UPDATE publications SET rounds = :rounds WHERE id = :id")
_DESTINATIONS = text("SELECT destination FROM publications ORDER BY id")
_FORGET = text("""
    WITH forgotten AS (DELETE FROM publications WHERE destination = :destination RETURNING id),
         cleared AS (DELETE FROM publication_log WHERE publication IN (SELECT id FROM forgotten))
    SELECT count(*) FROM forgotten
""")
_WRITERS = text("""
    SELECT DISTINCT virtualtransaction FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND mode = 'RowExclusiveLock'
      AND relation IN (SELECT tgrelid FROM pg_trigger WHERE starts_with(tgname, 'outdate_'))
""")
_SUMMARY = text("SELECT coalesce(bit_or(outdated), 0) FROM publication_log WHERE publication = :id")
_OUTDATED = text("""
    SELECT url_id, bit_or(outdated) FROM publication_log, unnest(url_ids) AS url_id
    WHERE publication = :id GROUP BY url_id ORDER BY url_id
""").execution_options(yield_per=5000)
_CLEAR = text("DELETE FROM publication_log WHERE publication = :id")
_LAPSE = text("""
    UPDATE publications SET rounds = NULL WHERE rounds IS NOT NULL
      AND id IN (SELECT publication FROM publication_log WHERE logged_at < now() - interval '30 days');
    DELETE FROM publication_log WHERE publication NOT IN (SELECT id FROM publications WHERE rounds IS NOT NULL)
""")


class Outdated(IntFlag):
    """As the triggers write it."""

    DOCUMENT = 1
    LINKS = 2  # and the alias
    CAPTURES = 4
    WARC_FILE = 8  # of no URL in particular
    PAGE = DOCUMENT | LINKS | CAPTURES


class Publication(NamedTuple):
    id: int
    rounds: list[str] | None  # the tokens of those that the log carries on from


def find(connection: Connection, destination: str) -> Publication | None:
    row = connection.execute(_FIND, {"destination": destination}).first()
    return Publication(*row) if row else None


def track(connection: Connection, destination: str) -> int:
    """Once this commits, changes are logged for it, except by the `writers` that are under way."""
    return int(connection.scalar(_TRACK, {"destination": destination}))


def writers(connection: Connection) -> set[str]:
    """The open transactions that have written to a table whose changes are logged."""
    return set(connection.scalars(_WRITERS))


def set_rounds(connection: Connection, publication: int, rounds: Sequence[str]) -> None:
    connection.execute(_SET_ROUNDS, {"id": publication, "rounds": list(rounds)})


def destinations(connection: Connection) -> list[str]:
    return list(connection.scalars(_DESTINATIONS))


def forget(connection: Connection, destination: str) -> bool:
    return bool(connection.scalar(_FORGET, {"destination": destination}))


def anything_outdated(connection: Connection, publication: int) -> Outdated:
    return Outdated(connection.scalar(_SUMMARY, {"id": publication}))


def outdated_urls(connection: Connection, publication: int) -> Iterator[tuple[str, int]]:
    """Each id once, in order, with its bits."""
    return ((url_id, bits) for url_id, bits in connection.execute(_OUTDATED, {"id": publication}))


def clear_log(connection: Connection, publication: int) -> None:
    """Within a round's snapshot, this removes just what the round has seen."""
    connection.execute(_CLEAR, {"id": publication})


def lapse_abandoned(connection: Connection) -> None:
    """Stops logging for tables that are a month behind. Their next round writes them anew."""
    if try_lock(connection, PUBLISH_LOCK):
        connection.execute(_LAPSE)
