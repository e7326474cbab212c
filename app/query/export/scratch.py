"""Where an export keeps what it must sort or look up, so that its memory does not grow."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from longline.core.errors import LonglineError


@contextmanager
def scratch_table(definition: str) -> Iterator[sqlite3.Connection]:
    """SQLite spills to a file that has no name, and so cannot be left behind."""
    try:
        with closing(sqlite3.connect("")) as database:
            database.execute(f"CREATE TABLE {definition}")
            yield database
    except sqlite3.Error as error:
        raise LonglineError(f"cannot sort the index in the temporary folder: {error} (TMPDIR names another)") from None
