"""Reads and writes the Parquet files of a table, with one file and one row group in memory."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import pyarrow
import pyarrow.parquet

from longline.core.errors import LonglineError
from longline.query.export.columns import Column
from longline.query.export.parquet import GROUP_BYTES, parquet_writer
from longline.query.tables.destination import PARTS, Destination, new_part_name
from longline.query.tables.manifest import Part

FULL_BYTES = 32_000_000  # a file ends with the row group that takes it past this


class PartFiles:
    """`alive` is called now and then, and before each file is put. It raises if nobody waits for the files."""

    def __init__(self, destination: Destination, alive: Callable[[], None]) -> None:
        self._destination, self._alive = destination, alive

    def read(self, part: Part, columns: Sequence[str] | None = None) -> Iterator[Any]:
        """Its row groups. With `columns` only those are fetched, and each as a dictionary."""
        self._alive()
        with self._blaming(part):
            source = _Ranged(self._destination, part)
            file = pyarrow.parquet.ParquetFile(source, read_dictionary=columns, pre_buffer=False)
            for group in range(file.num_row_groups):
                yield file.read_row_group(group, columns, use_threads=False)

    def write(self, groups: Iterable[Any], columns: Sequence[Column], *, even_empty: bool = False) -> list[Part]:
        parts, joined = list[Part](), _joined(groups)
        while (first := next(joined, None)) is not None or (even_empty and not parts):
            output, rows = io.BytesIO(), 0
            with parquet_writer(output, columns) as writer:
                for group in chain(() if first is None else [first], joined):
                    self._alive()
                    writer.write_table(group)
                    rows += len(group)
                    if output.tell() >= FULL_BYTES:
                        break
            parts.append(Part(new_part_name(), rows, output.tell()))
            self._alive()
            self._destination.put(PARTS + parts[-1].name, output.getvalue())
        return parts

    @contextmanager
    def _blaming(self, part: Part) -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.strerror:  # from the storage, and not from Arrow
                raise
            label = self._destination.files.label(PARTS + part.name)
            raise LonglineError(f"{label} is damaged: delete it, and the next round writes the tables anew") from None


def _joined(groups: Iterable[Any]) -> Iterator[Any]:
    """Small row groups compress badly, and slow every reader."""
    held, size = [], 0
    for group in filter(len, groups):
        held.append(group)
        if (size := size + group.nbytes) >= GROUP_BYTES // 2:
            yield pyarrow.concat_tables(held)
            held, size = [], 0
    if held:
        yield pyarrow.concat_tables(held)


class _Ranged(io.RawIOBase):
    """A file of which only what is asked for is fetched."""

    def __init__(self, destination: Destination, part: Part) -> None:
        self._files, self._part, self._position = destination.files, part, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._part.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        size = self._part.size - self._position if size < 0 else size
        data = self._files.read(PARTS + self._part.name, self._position, size) if size else b""
        self._position += len(data)
        return data
