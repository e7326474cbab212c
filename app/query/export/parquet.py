"""Parquet, written one row group at a time."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from typing import IO, Any

from longline.core.errors import UsageError
from longline.query.export.columns import Column, Kind, Row
from longline.query.export.jsonl import json_text

GROUP_BYTES = 16_000_000  # of a group's values in memory
_LONG_TEXTS = ("text", "markdown", "html")  # a dictionary or a least and greatest value of these helps no reader


def require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise UsageError("Parquet needs pyarrow: pip install 'longline[parquet]'")


def write_parquet(rows: Iterable[Row], columns: Sequence[Column], output: IO[bytes]) -> int:
    import pyarrow
    import pyarrow.parquet

    types: dict[Kind, Any] = {
        "text": pyarrow.string(),
        "integer": pyarrow.int64(),
        "real": pyarrow.float64(),
        "boolean": pyarrow.bool_(),
        "time": pyarrow.timestamp("us", "UTC"),
        "texts": pyarrow.list_(pyarrow.string()),
        "json": pyarrow.string(),
    }
    schema = pyarrow.schema([(column.name, types[column.kind]) for column in columns])
    short = [column.name for column in columns if column.name not in _LONG_TEXTS]
    count = 0
    with pyarrow.parquet.ParquetWriter(
        output, schema, compression="zstd", use_dictionary=short, write_statistics=short
    ) as writer:
        for group in _groups(rows, columns):
            writer.write_table(pyarrow.table(group, schema=schema))
            count += len(group[0])
    return count


def _groups(rows: Iterable[Row], columns: Sequence[Column]) -> Iterator[list[list[Any]]]:
    """Each group as its columns, which are emptied for the next."""
    group: list[list[Any]] = [[] for _ in columns]
    size = 0
    for row in rows:
        for column, values in zip(columns, group, strict=True):
            value = row.get(column.name)
            values.append(json_text(value) if column.kind == "json" and value is not None else value)
            size += sys.getsizeof(values[-1])
        if size >= GROUP_BYTES:
            yield group
            size = 0
            for values in group:
                values.clear()
    if size:
        yield group
