"""A DuckDB database for one job. What does not fit in its memory goes to the temporary folder."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb

from longline.core.errors import LonglineError

MEMORY_LIMIT = "400MB"
_MOST_THREADS = 3  # each needs some 125 MB of it
_PREFIX = "longline-ranking-"


@contextmanager
def scratch_database() -> Iterator[duckdb.DuckDBPyConnection]:
    _clear_leftovers()
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, _locked(folder, fcntl.LOCK_EX):
        config: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": min(os.cpu_count() or 1, _MOST_THREADS),
            "preserve_insertion_order": False,
            "perfect_ht_threshold": 21,  # sums by node in a plain array up to 2 million, which saves a third
            "autoinstall_known_extensions": False,
        }
        try:
            # In a file the links are compressed, and are written once however often they leave the memory.
            with duckdb.connect(Path(folder, "graph.duckdb"), config=config) as database:
                database.execute("SET enable_progress_bar = false; PRAGMA disable_checkpoint_on_shutdown")
                yield database
        except (duckdb.IOException, duckdb.OutOfMemoryException, duckdb.TransactionException) as error:
            cause = str(error).partition("\n")[0]
            raise LonglineError(
                f"cannot rank in {Path(folder).parent}: {cause} (TMPDIR names another folder)"
            ) from None


def _clear_leftovers() -> None:
    """A job that was killed leaves gigabytes behind. One that runs has locked its folder before it made the file."""
    for file in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/graph.duckdb"):
        with suppress(OSError), _locked(file.parent, fcntl.LOCK_EX | fcntl.LOCK_NB):
            shutil.rmtree(file.parent)


@contextmanager
def _locked(folder: str | Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
