"""Tells a page whose own bytes are damaged or lost from storage that is out of reach, which says nothing of pages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.core.settings.storage_location import StorageLocation
from longline.state.warc.backends import locate
from longline.state.warc.record_reader import Absent, Damaged, Location

_NAMED = 10  # pages that each get a warning
# The oldest, as workers go on writing to the mount point of a disk that is not mounted.
_NEIGHBOURS = text("""
    SELECT name FROM warc_files WHERE folder = :folder AND name <> :name AND length > 0 AND NOT replaced
    ORDER BY id LIMIT 20
""")


class Damage:
    """For one reading of many pages. It passes over the damaged ones with a warning; without `warn` it raises."""

    def __init__(
        self, engine: Engine, storage: StorageLocation, warn: Callable[[str], None] | None, advice: str = ""
    ) -> None:
        self.count = 0
        self._engine = engine
        self._storage = storage
        self._warn = warn
        self._advice = advice
        self._lost_files: set[str] = set()

    @contextmanager
    def of_page(self, url: str) -> Iterator[None]:
        try:
            yield
        except (Damaged, Absent) as error:
            if isinstance(error, Absent) and not self._is_lost(error.location):
                raise
            if self._warn is None:
                raise LonglineError(f"cannot read {one_line(url, 200)}: {error}{self._advice}") from None
            self.count += 1
            if self.count <= _NAMED:
                self._warn(f"left out {one_line(url, 200)}: {error}")

    def _is_lost(self, place: Location) -> bool:
        """Only if other files that were written to the same place are still there."""
        if place.file not in self._lost_files:
            with self._engine.connect() as connection:
                names = connection.scalars(_NEIGHBOURS, {"folder": place.folder, "name": place.file}).all()
            for name in names:
                with suppress(OSError):
                    locate(self._storage, name, place.folder)
                    self._lost_files.add(place.file)
                    break
        return place.file in self._lost_files
