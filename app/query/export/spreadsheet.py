"""CSV that a spreadsheet opens as it was meant, and in which no crawled text is a formula."""

import codecs
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import IO, Any

from longline.core.plain_text import plain
from longline.query.export.columns import Column, Row
from longline.query.export.jsonl import json_text

MAX_CELL = 32_767  # in units of UTF-16
MAX_ROWS = 1_048_576

# Spreadsheets may trim what comes before the sign, and East Asian ones take its full-width form too.
_is_formula = re.compile(r"[\s\u200b-\u200f\ufeff]*+[=+\-@＝＋－＠]|[\t\n]").match
# What would come back as another value: 007, 1e5, 3.10, 1-2 and 12:30, and more digits than are shown.
_is_false_number = re.compile(
    r"\s*+(?:0\d++|\d{12,}+|[\d.]++[eE][+-]?\d++|\d*+\.\d*0|(?!\d{4}-\d\d-\d\d)\d++(?:[-/:]\d++){1,2})\s*+"
).fullmatch
# An import may split on semicolons, tabs or spaces as well, but not within quotes.
_needs_quotes = re.compile(r'[",;\s]').search


def write_csv(rows: Iterable[Row], columns: Sequence[Column], output: IO[bytes], warn: Callable[[str], None]) -> int:
    output.write(codecs.BOM_UTF8)  # without it, Excel assumes the system's code page
    output.write(_line([_guarded(column.name) for column in columns]))
    count = cut = 0
    for row in rows:
        whole = [_cell(row.get(column.name)) for column in columns]
        cells = list(map(_fitted, whole))
        cut += sum(cell is not before for cell, before in zip(cells, whole, strict=True))
        output.write(_line(cells))
        count += 1
    if cut:
        warn(f"Cells cut to the {MAX_CELL:,} characters that a spreadsheet holds: {cut:,}. Other formats cut nothing.")
    if count >= MAX_ROWS:
        warn(f"A spreadsheet opens only the first {MAX_ROWS:,} rows.")
    return count


def _line(cells: list[str]) -> bytes:
    line = ",".join('"' + cell.replace('"', '""') + '"' if _needs_quotes(cell) else cell for cell in cells)
    return (line or '""').encode() + b"\r\n"  # readers skip a blank line


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool | int | float | datetime):
        return json_text(value).strip('"')
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ", ".join(value)
    return _guarded(value if isinstance(value, str) else json_text(value))


def _guarded(text: str) -> str:
    text = plain(text.replace("\r\n", "\n").replace("\r", "\n"))
    return f"'{text}" if _is_formula(text) or _is_false_number(text) else text


def _fitted(text: str) -> str:
    if 2 * len(text) <= MAX_CELL or len(units := text[: MAX_CELL + 1].encode("utf-16-le")) <= 2 * MAX_CELL:
        return text
    return units[: 2 * (MAX_CELL - 1)].decode("utf-16-le", "ignore") + "…"
