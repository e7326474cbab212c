"""Writes to the terminal. Results go to standard output and the rest to standard error, always as plain text."""

import os
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, islice
from typing import Any, TypeVar

from longline.core.plain_text import one_line, plain
from longline.query.export.jsonl import json_line

T = TypeVar("T")

_ROWS_MEASURED = 1000


def say(line: str, *, aligned: bool = False) -> None:
    with suppress(OSError):  # a crawl outlives the terminal or the pipe that watched it
        print(plain(line) if aligned else one_line(line, 2000), file=sys.stderr, flush=True)


def print_lines(lines: Iterable[str]) -> None:
    for line in lines:
        print(plain(line))
    sys.stdout.flush()


def print_json(value: Any) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_line(value))


def print_listing(
    records: Iterable[T], as_json: bool, heading: Sequence[str], row: Callable[[T], Sequence[Any]]
) -> None:
    """As JSON lines, or as a table."""
    if as_json:
        for record in records:
            print_json(record)
    else:
        print_lines(table(chain([heading], map(row, records))))


@contextmanager
def reader_may_leave() -> Iterator[None]:
    """Ends the block quietly once standard output has no reader, as after `| head`. Other broken pipes are faults."""
    try:
        yield
    except BrokenPipeError:
        watch = select.poll()
        watch.register(sys.stdout, select.POLLOUT)
        if not any(events & (select.POLLERR | select.POLLHUP) for _, events in watch.poll(0)):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def table(rows: Iterable[Sequence[Any]], indent: str = "") -> Iterable[str]:
    """Aligned columns, with numbers to the right. Only the first rows are measured, so the rest can stream."""
    remaining = iter(rows)
    first = list(islice(remaining, _ROWS_MEASURED))
    columns = list(zip(*first, strict=True))
    widths = [max(len(cell(value)) for value in column) for column in columns]
    aligns = [
        str.rjust if all(isinstance(value, int | float) for value in column[1:] or column) else str.ljust
        for column in columns
    ]
    for row in chain(first, remaining):
        cells = (align(cell(value), width) for align, value, width in zip(aligns, row, widths, strict=True))
        yield (indent + "  ".join(cells)).rstrip()


def cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else one_line(str(value), 20_000)
