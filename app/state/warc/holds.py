"""Keeps WARC files from being rewritten or deleted while a backup copies them. Crawling goes on."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from longline.core.errors import LonglineError
from longline.state.db.locks import HOLD_LOCK


class FilesHeld(LonglineError):
    """A rewrite must wait for a backup."""


@contextmanager
def files_held(engine: Engine) -> Iterator[None]:
    """Waits for the rewrite under way. The hold ends with its connection, so a backup that dies leaves none."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        try:
            connection.execute(text(f"SELECT pg_advisory_lock_shared({HOLD_LOCK})"))
            yield
            try:
                connection.execute(text(f"SELECT pg_advisory_unlock_shared({HOLD_LOCK})"))
            except DBAPIError:
                raise LonglineError("the hold ended early, as PostgreSQL went away: make the backup again") from None
        finally:
            connection.invalidate()


def require_unheld(connection: Connection) -> None:
    """For the transaction of a rewrite, which has its turn, so that only a backup can have the lock."""
    if not connection.scalar(text(f"SELECT pg_try_advisory_xact_lock({HOLD_LOCK})")):
        raise FilesHeld("a backup holds the WARC files")
