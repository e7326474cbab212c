"""The embedded engine: Tantivy indexes in a folder. The current one has the highest number for a name."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from longline.core.errors import LonglineError
from longline.query.search.engine import Cursor, Index

_PENDING = "pending"


class TantivyFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def obstacle(self) -> str | None:
        nearest = next(folder for folder in (self.path, *self.path.parents) if os.path.exists(folder))
        return None if os.access(nearest, os.W_OK) else f"this user may not write to {nearest}"

    @contextmanager
    def turn(self, wait: bool = True) -> Iterator[bool]:
        with ExitStack() as held:
            with self._explained():
                self.path.mkdir(parents=True, exist_ok=True)
                # Whoever is next holds the queue, so that one who takes step after step cannot starve the others.
                with self._locked("queue.lock", wait) as is_next:
                    is_ours = is_next and held.enter_context(self._locked("turn.lock", wait))
                if is_ours:
                    self._drop_leftovers()
            yield is_ours

    def exists(self) -> bool:
        return os.path.isdir(self.path)

    def open(self, pending: bool = False) -> Index | None:
        from longline.query.search.tantivy_index import open_index  # loads Tantivy

        if pending:
            return open_index(self.path / _PENDING)
        while numbers := self._numbers():
            try:
                index = open_index(self.path / str(numbers[-1]), self.obstacle() is None)
                if index or self._numbers() == numbers:
                    return index
            except LonglineError:
                if self._numbers() == numbers:  # or else a switch took it away meanwhile
                    raise
        return None

    def begin(self, cursor: Cursor) -> None:
        from longline.query.search.tantivy_index import create_index  # loads Tantivy

        with self._explained():
            if (self.path / _PENDING).exists():
                shutil.rmtree(self.path / _PENDING)
            create_index(self.path / _PENDING, cursor)

    def switch(self) -> None:
        with self._explained():
            (self.path / _PENDING).rename(self.path / str(max(self._numbers(), default=0) + 1))
            self._drop_leftovers()

    def _drop_leftovers(self) -> None:
        """Whatever no purge would reach: indexes that were replaced, and a pending one that cannot be carried on."""
        for number in self._numbers()[:-1]:
            shutil.rmtree(self.path / str(number))
        if (self.path / _PENDING).exists():
            with suppress(LonglineError):
                if self.open(pending=True):
                    return
            shutil.rmtree(self.path / _PENDING)

    def _numbers(self) -> list[int]:
        with self._explained():
            names = os.listdir(self.path) if self.exists() else []
        return sorted(int(name) for name in names if name.isdecimal())

    @contextmanager
    def _locked(self, name: str, wait: bool) -> Iterator[bool]:
        with (self.path / name).open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_ours = True
            except BlockingIOError:
                is_ours = False
            try:
                yield is_ours
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # closing is not enough if the program has forked meanwhile

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LonglineError(f"cannot use the search index in {self.path}: {error.strerror or error}") from None
