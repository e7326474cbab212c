"""Taking the URL and the weight from each row of a table."""

import re
from collections.abc import Iterator

from longline.content.seeds.cells import SPACES, is_filler, is_only_a_host, looks_like_url, split_rows, unwrap
from longline.content.seeds.lines import MAX_LINE_LENGTH, MAX_ROW_LENGTH
from longline.content.seeds.seed_line import SeedLine, bad_line, seed_line
from longline.content.seeds.table_layout import TableLayout
from longline.content.seeds.weights import parse_weight

_starts_like_a_name = re.compile(r"#\S").match  # "#1 shop" may be a cell as well as a comment


def table_seeds(lines: Iterator[tuple[int, str]], table: TableLayout) -> Iterator[SeedLine]:
    if table.rival_columns:
        yield _doubt(table)
    for number, row, cells in split_rows(lines, table.separator):
        # A row may hold a whole page in quotes, which is no reason to refuse its URL.
        line = row[:MAX_LINE_LENGTH] if len(cells) == table.width and len(row) <= MAX_ROW_LENGTH else row
        url = unwrap(cells[table.url_column]) if table.url_column < len(cells) else ""
        if is_filler(line):
            if table.url_column and _starts_like_a_name(line) and looks_like_url(url):
                yield bad_line(number, line, "a row or a comment? Put quotes round the first cell, or a space after #")
            continue
        if number <= table.header_number and not (len(cells) == table.width and looks_like_url(url)):
            continue  # a title
        if table.header and len(cells) == table.width and url == table.header[table.url_column]:
            continue
        if len(cells) > table.width and table.separator not in (SPACES, "\t") and any(cells[table.width :]):
            yield _from_wide_row(number, line, cells, table)
        elif url:
            yield seed_line(number, line, url, _weight(cells, table))
        elif len(cells) == 1:
            yield seed_line(number, line, unwrap(line))
        else:
            yield bad_line(number, line, f"column {table.url_column + 1} has no URL")


def _doubt(table: TableLayout) -> SeedLine:
    taken, *others = (
        repr(table.header[column][:50]) if column < table.width else f"column {column + 1}"
        for column in (table.url_column, *table.rival_columns)
    )
    problem = f"the seeds are taken from {taken} and not from {' or '.join(others)}; to choose, name one column url"
    return bad_line(table.header_number, table.separator.join(table.header), problem)


def _weight(cells: list[str], table: TableLayout) -> float | None:
    if table.weight_column is None or table.weight_column >= len(cells):
        return None
    return parse_weight(unwrap(cells[table.weight_column]), table.decimal_mark)


def _from_wide_row(number: int, line: str, cells: list[str], table: TableLayout) -> SeedLine:
    """Some cell holds the separator without quotes, and it may be the URL."""
    url = unwrap(cells[table.url_column])
    rest = unwrap(table.separator.join(cells[table.url_column :]))
    if is_only_a_host(url) or (looks_like_url(url) and url.endswith("/")):
        return seed_line(number, line, url)
    if table.url_column == table.width - 1 and looks_like_url(rest) and " " not in rest:
        return seed_line(number, line, rest, _weight(cells, table))
    problem = f"{len(cells)} cells in a table of {table.width}: put quotes round the one that holds {table.separator!r}"
    return bad_line(number, line, problem)
