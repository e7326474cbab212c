"""Makes each table of a clean tree a plain grid, or paragraphs if it only lays a page out."""

from turbohtml import Element

from longline.content.text.blocks import CELLS, HEADINGS
from longline.content.text.code_listings import element_children

_MOST_COLUMNS = 64
_LONGEST_CELL = 2000  # characters
_NOT_IN_A_CELL = (*HEADINGS, "pre", "table")  # a cell of Markdown is one line


def square_tables(root: Element) -> None:
    for table in list(root.iter_elements("table")):  # outer ones first
        rows = [row for row in element_children(table) if row.tag == "tr"]
        grid = None if next(table.iter_elements(_NOT_IN_A_CELL), None) else _grid(rows)
        if grid is None:
            for part in (table, *element_children(table), *(cell for row in rows for cell in element_children(row))):
                part.tag = "div"
            continue
        width = max(column for cells in grid for column, cell in cells.items() if len(cell)) + 1
        is_header = all(cell.tag == "th" or _is_bold(cell) for cell in grid[0].values() if len(cell))
        for row, cells in zip(rows, grid, strict=True):
            row.clear()
            for column in range(width):
                row.append(copy := Element("th" if is_header and row is rows[0] else "td"))
                copy.extend(list(cells.get(column, ())))
            if not any(map(len, row)):
                row.extract()


def _is_bold(cell: Element) -> bool:
    return (bold := cell.select_one("strong")) is not None and bold.text.strip() == cell.text.strip()


def _grid(rows: list[Element]) -> list[dict[int, Element]] | None:
    """Each row's cells by column; one that spans several stands in the first. None unless it is a table of data."""
    grid: list[dict[int, Element]] = []
    taken_until = [0] * _MOST_COLUMNS
    for number, row in enumerate(rows):
        grid.append({})
        column = 0
        for cell in element_children(row):
            while column < _MOST_COLUMNS and taken_until[column] > number:
                column += 1
            if column >= _MOST_COLUMNS or cell.tag not in CELLS or len(cell.text) > _LONGEST_CELL:
                return None
            grid[-1][column] = cell
            end = min(column + _span(cell, "colspan"), _MOST_COLUMNS)
            taken_until[column:end] = [number + _span(cell, "rowspan")] * (end - column)
    return grid if any(sum(len(cell) > 0 for cell in cells.values()) > 1 for cells in grid) else None


def _span(cell: Element, name: str) -> int:
    return max(int(cell.attr(name) or 1), 1)
