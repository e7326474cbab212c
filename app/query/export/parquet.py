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
    count = 0
    with parquet_writer(output, columns) as writer:
        for group in row_groups(rows, columns):
            writer.write_table(group)
            count += len(group)
    return count


def parquet_writer(output: IO[bytes], columns: Sequence[Column]) -> Any:
    import pyarrow.parquet

    short = [column.name for column in columns if column.name not in _LONG_TEXTS]
    return pyarrow.parquet.ParquetWriter(
        output, _schema_of(columns), compression="zstd", use_dictionary=short, write_statistics=short
    )


def row_groups(rows: Iterable[Row], columns: Sequence[Column], size: int | None = None) -> Iterator[Any]:
    """As Arrow tables."""
    import pyarrow

    schema = _schema_of(columns)
    return (pyarrow.table(group, schema=schema) for group in _groups(rows, columns, size or GROUP_BYTES))


def _schema_of(columns: Sequence[Column]) -> Any:
    import pyarrow

    types: dict[Kind, Any] = {
        "text": pyarrow.string(),
        "integer": pyarrow.int64(),
        "real": pyarrow.float64(),
        "boolean": pyarrow.bool_(),
        "time": pyarrow.timestamp("us", "UTC"),
        "texts": pyarrow.list_(pyarrow.string()),
        "json": pyarrow.string(),
    }
    return pyarrow.schema([(column.name, types[column.kind]) for column in columns])


def _groups(rows: Iterable[Row], columns: Sequence[Column], most_bytes: int) -> Iterator[list[list[Any]]]:
    """Each group as its columns, which are emptied for the next."""
    group: list[list[Any]] = [[] for _ in columns]
    size = 0
    for row in rows:
        for column, values in zip(columns, group, strict=True):
            value = row.get(column.name)
            values.append(json_text(value) if column.kind == "json" and value is not None else value)
            size += sys.getsizeof(values[-1])
        if size >= most_bytes:
            yield group
            size = 0
            for values in group:
                values.clear()
    if size:
        yield group
