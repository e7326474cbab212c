"""Deciding, from a file's first lines, whether it is a table and where its URLs are."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from longline.content.seeds.cells import (
    SEPARATORS,
    SPACES,
    has_scheme,
    is_filler,
    is_only_a_host,
    looks_like_url,
    split_rows,
    unpad,
    unwrap,
)
from longline.content.seeds.header_row import names_attachment, url_name_strength, weight_column
from longline.content.seeds.weights import decimal_mark, parse_weight
from longline.core.urls.refusals import extension_of

MAX_TITLE_LINES = 30
_PARAMETER = re.compile(r"[\w.-]+=")  # as in /;jsessionid=1
_PICTURES = frozenset({"avif", "bmp", "gif", "ico", "jpeg", "jpg", "png", "svg", "webp"})


@dataclass(frozen=True)
class TableLayout:
    separator: str
    width: int
    url_column: int
    sampled_urls: int
    header: tuple[str, ...] = ()
    header_number: int = 0  # its line, from 1
    weight_column: int | None = None
    decimal_mark: str = "."
    rival_columns: tuple[int, ...] = ()  # that have as good a claim to hold the seeds


@dataclass(frozen=True)
class _Row:
    number: int
    line: str
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def has_url(self) -> bool:
        return any(map(looks_like_url, self.cells))


def find_table(lines: Sequence[str], named_csv: bool, *, needs_header: bool) -> TableLayout | None:
    """The table that these lines begin, or None for a plain list."""
    # csv.Sniffer and CleverCSV go by how regular the rows are, so commas in URLs and titles mislead them.
    tables = filter(None, (_read_as(lines, separator, named_csv) for separator in SEPARATORS))
    return max((table for table in tables if table.header or not needs_header), key=_merit, default=None)


def _merit(table: TableLayout) -> tuple[bool, bool, int]:
    """A header on the first line goes before any that a quoted cell below it happens to hold."""
    is_named = bool(table.header) and url_name_strength(table.header[min(table.url_column, table.width - 1)]) > 0
    return bool(table.header), is_named and table.header_number == 1, table.sampled_urls


def _read_as(lines: Sequence[str], separator: str, named_csv: bool) -> TableLayout | None:
    rows = [
        _Row(number, line, [unwrap(cell) for cell in cells])
        for number, line, cells in split_rows(enumerate(lines, 1), separator)
    ]
    data = [row for row in rows if not is_filler(row.line) and row.has_url()]
    if not data:
        return None
    header = _find_header(rows, data, separator)
    data = [row for row in data if header is None or row.number > header.number]
    column, *rivals = _url_columns(data, header)
    width = len(header.cells) if header else Counter(len(row.cells) for row in data).most_common(1)[0][0]
    urls = sum(bool(looks_like_url(row.cell(column))) for row in data)
    if header is None:
        table = TableLayout(separator, width, column, urls)
        return table if width > 1 and _is_table_without_header(table, rows, data, named_csv) else None
    weights = weight_column(header.cells)
    mark = "." if weights is None else decimal_mark((row.cell(weights) for row in data), separator)
    return TableLayout(separator, width, column, urls, tuple(header.cells), header.number, weights, mark, tuple(rivals))


def _find_header(rows: list[_Row], data: list[_Row], separator: str) -> _Row | None:
    """The last row near the top that names a column of URLs; or else a row of words just above the data."""
    candidates = [row for row in rows[:MAX_TITLE_LINES] if len(row.cells) > 1 and not row.has_url()]
    for row in reversed(candidates):
        below = [other for other in data if other.number > row.number]
        named = [column for column, cell in enumerate(row.cells) if url_name_strength(cell)]
        if any(looks_like_url(other.cell(column)) for column in named for other in below):
            # A title such as "Links, March" must not make a table of the plain list beneath it.
            alike = sum(len(other.cells) == len(row.cells) for other in below) * 2 > len(below)
            wide = sum(len(other.cells) > 1 for other in below) * 2 > len(below)
            weighted = weight_column(row.cells) is not None
            if is_filler(row.line):
                fits = alike and (weighted or named[0] > 0)
            else:
                fits = alike or (separator != SPACES and (wide or weighted))
            if fits:
                return next(first for first in candidates if first.cells == row.cells)  # joined files repeat it
    for row in reversed(candidates if separator != SPACES else []):
        if row.number < data[0].number and not is_filler(row.line):
            words_only = all(parse_weight(cell, ".") is None for cell in row.cells)
            if words_only and sum(len(other.cells) == len(row.cells) for other in data) * 2 > len(data):
                return row
    return None


def _url_columns(data: list[_Row], header: _Row | None) -> list[int]:
    """The best column, and then any others of full URLs that only their place sets behind it."""
    urls, full_urls, pictures = Counter[int](), Counter[int](), Counter[int]()
    for row in data:
        urls.update(column for column, cell in enumerate(row.cells) if looks_like_url(cell))
        full_urls.update(column for column, cell in enumerate(row.cells) if has_scheme(cell))
        pictures.update(column for column, cell in enumerate(row.cells) if extension_of(cell) in _PICTURES)

    def score(column: int) -> tuple[int, bool, bool, bool]:
        name = header.cell(column) if header else ""
        is_page = not names_attachment(name) and pictures[column] * 2 <= urls[column]
        is_full = full_urls[column] * 2 > urls[column]
        return url_name_strength(name), urls[column] * 2 > max(urls.values()), is_full, is_page

    best = max(sorted(urls), key=score)
    alike = (column for column in sorted(urls) if score(column) == score(best) and full_urls[column])
    return [best, *(column for column in alike if any(row.cell(column) != row.cell(best) for row in data))]


def _is_table_without_header(table: TableLayout, rows: list[_Row], data: list[_Row], named_csv: bool) -> bool:
    """A URL may hold any separator but a tab, so without a header the lines must show that they are rows."""
    separator = table.separator
    cells = [cell for row in data for cell in row.cells if cell]
    if all(map(has_scheme, cells)) or all(looks_like_url(cell) and not has_scheme(cell) for cell in cells):
        return False  # nothing but URLs, perhaps several to a line
    if separator == "\t":
        return True
    if table.url_column > 0:
        whole = sum(bool(looks_like_url(unwrap(row.line))) for row in rows)
        return table.sampled_urls > whole * (4 if separator == SPACES else 1)
    alike = [row for row in data if len(row.cells) == table.width or (separator == SPACES and len(row.cells) > 1)]
    if len(alike) < 0.8 * len(data):
        return False
    if separator == SPACES:
        return all(not looks_like_url(row.cells[1]) and _separates_cells(row, separator) for row in alike)
    if all(_PARAMETER.match(row.cells[1]) for row in alike):
        return False
    return named_csv or any(_separates_cells(row, separator) for row in alike)


def _separates_cells(row: _Row, separator: str) -> bool:
    """Whether the separator after the first cell is unlikely to be part of a URL."""
    url, following = row.cells[:2]
    if is_only_a_host(url) or url.endswith("/") or '"' in row.line:
        return True
    if separator == SPACES:
        return "  " in unpad(row.line) or parse_weight(following, ".") is not None
    return not row.cells[-1] or " " in unpad(row.line).partition(separator)[2]
