"""Read a seed file as people save it: a list or a table, in any usual encoding, streamed."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from longline.content.seeds.cells import is_filler, looks_like_url, unwrap
from longline.content.seeds.lines import DamagedFile, read_lines
from longline.content.seeds.plain_list import is_list_header, list_seeds
from longline.content.seeds.seed_line import SeedLine, bad_line
from longline.content.seeds.table_layout import MAX_TITLE_LINES, find_table
from longline.content.seeds.table_rows import table_seeds

__all__ = ["SeedLine", "read_seeds"]

SAMPLE_LINES = 200  # that decide the layout, not counting comments and blank lines
_MAX_SAMPLE_LENGTH = 1_000_000


def read_seeds(source: str | Path) -> Iterator[SeedLine]:
    """Every seed and every bad line, in order. The string "-" is standard input.

    The call itself raises UsageError for a file that is missing, unreadable or not text.
    """
    damage: list[SeedLine] = []
    lines = _numbered(read_lines(source), damage)
    sample = _take_sample(lines)
    named_csv = str(source).lower().removesuffix(".gz").endswith(".csv")
    table = find_table([line for _, line in sample], named_csv)
    everything = itertools.chain(sample, lines)
    if table:
        return itertools.chain(table_seeds(everything, table), damage)
    top = itertools.takewhile(lambda numbered: not looks_like_url(unwrap(numbered[1])), sample[:MAX_TITLE_LINES])
    header_number = next((number for number, line in top if is_list_header(line)), 0)
    return itertools.chain(list_seeds(everything, header_number), damage)


def _numbered(lines: Iterator[str], damage: list[SeedLine]) -> Iterator[tuple[int, str]]:
    """Number the lines. If the file breaks off, end there and note it in `damage`."""
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            yield number, line
    except DamagedFile as error:
        damage.append(bad_line(number + 1, "", f"the rest of the file cannot be read: {error}"))


def _take_sample(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    sample = []
    lines_left, length_left = SAMPLE_LINES, _MAX_SAMPLE_LENGTH
    for number, line in lines:
        sample.append((number, line))
        lines_left -= not is_filler(line)
        length_left -= len(line) + 50  # even an empty line costs memory
        if lines_left <= 0 or length_left <= 0:
            break
    return sample
