"""Tells tables of data from those that only lay a page out, and writes the former as Markdown."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from turbohtml import Element, Node

from longline.content.text.blocks import CELLS, HEADINGS, Block, Box

_MOST_COLUMNS = 64
_MOST_CELL_BLOCKS = 12
_MOST_CELL_BYTES = 2000
_NOT_IN_A_CELL = HEADINGS | {"pre", "table"}  # a cell of Markdown is one line
_is_bold = re.compile(r"\*\*[^*]+\*\*").fullmatch

Grid = list[dict[int, Node]]  # each row's cells, by column


def cell_of(box: Box) -> Box | None:
    at: Box | None = box
    while at and at.tag not in CELLS:
        at = at.parent
    return at


def data_tables(blocks: Sequence[Block]) -> dict[Block, Grid]:
    """For each of these blocks that is in a table of data, the rows that hold any of them."""
    cells: defaultdict[Box, defaultdict[Box, list[Block]]] = defaultdict(lambda: defaultdict(list))
    for_layout: set[Box] = set()
    for block in blocks:
        box: Box | None = block.box
        simple = True
        while box:
            if box.tag in CELLS and box.parent and (table := box.parent.parent):
                if simple:
                    cells[table][box].append(block)
                else:
                    for_layout.add(table)
            simple = simple and box.tag not in _NOT_IN_A_CELL
            box = box.parent
    found: dict[Block, Grid] = {}
    for table, filled in cells.items():
        if table not in for_layout and all(map(_is_short, filled.values())) and (grid := _grid(list(filled))):
            found |= {block: grid for held in filled.values() for block in held}
    return found


def table_lines(grid: Grid, texts: Mapping[Node, str]) -> list[str]:
    width = max(at for row in grid for at, cell in row.items() if cell in texts) + 1
    rows = [[texts.get(row[at], "") if at in row else "" for at in range(width)] for row in grid]
    if not _is_header(list(grid[0].values()), texts):
        rows.insert(0, [""] * width)  # Markdown has no table without one
    rows.insert(1, ["---"] * width)
    return [f"| {' | '.join(row)} |" for row in rows]


def _is_short(blocks: list[Block]) -> bool:
    return len(blocks) <= _MOST_CELL_BLOCKS and sum(block.size for block in blocks) <= _MOST_CELL_BYTES


def _is_header(cells: list[Node], texts: Mapping[Node, str]) -> bool:
    filled = (cell for cell in cells if cell in texts and isinstance(cell, Element))
    return all(cell.matches("th, thead > * > td") or _is_bold(texts[cell]) for cell in filled)


def _grid(filled: list[Box]) -> Grid | None:
    """A cell that spans several stands in the first of them. None unless some row has two cells with text."""
    rows = dict.fromkeys(cell.parent.node for cell in filled if cell.parent)
    if len(rows) == len(filled):
        return None
    grid: Grid = []
    for group in dict.fromkeys(row.parent for row in rows):
        taken_until = [0] * _MOST_COLUMNS
        for number, row in enumerate(_children(group, ("tr",))):
            placed: dict[int, Node] = {}
            column = 0
            for cell in _children(row, ("td", "th")):
                while column < _MOST_COLUMNS and taken_until[column] > number:
                    column += 1
                if column >= _MOST_COLUMNS:
                    return None
                placed[column] = cell
                end = min(column + _span(cell, "colspan"), _MOST_COLUMNS)
                taken_until[column:end] = [number + _span(cell, "rowspan")] * (end - column)
            if row in rows and placed:
                grid.append(placed)
    in_grid = {cell for row in grid for cell in row.values()}
    return grid if all(cell.node in in_grid for cell in filled) else None


def _children(parent: Node | None, tags: tuple[str, ...]) -> list[Element]:
    return [node for node in parent or () if isinstance(node, Element) and node.tag in tags]


def _span(cell: Element, name: str) -> int:
    given = (cell.attr(name) or "").strip()
    return max(int(given), 1) if given.isdecimal() and len(given) < 6 else 1
