"""Read a seed file as people save it: a list, a table, JSON or markup, in any usual encoding."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from longline.content.feeds.entries import MAX_BYTES
from longline.content.seeds.cells import has_scheme, is_filler, looks_like_url, unpad, unwrap
from longline.content.seeds.json_lists import is_json, is_json_lines, json_lines_seeds, json_seeds
from longline.content.seeds.lines import MAX_ROW_LENGTH, DamagedFile, lines_of, name_of, read_text
from longline.content.seeds.markup_lists import is_markup, linked_seeds, listed_seeds
from longline.content.seeds.plain_list import is_list_header, list_seeds
from longline.content.seeds.seed_line import SeedLine, bad_line
from longline.content.seeds.table_layout import MAX_TITLE_LINES, find_table
from longline.content.seeds.table_rows import table_seeds
from longline.content.seeds.titled_list import has_titles, titles_stand_above
from longline.core.errors import UsageError

__all__ = ["SeedLine", "read_seeds"]

SAMPLE_LINES = 200  # that decide the layout, not counting comments and blank lines
_MAX_SAMPLE_LENGTH = 2 * MAX_ROW_LENGTH
_HEAD_LENGTH = 1000  # that tells JSON and markup from lines


def read_seeds(source: str | Path, stream: IO[bytes] | None = None) -> Iterator[SeedLine]:
    """Every seed and every bad line, in order. The string "-" is standard input.

    With `stream`, `source` is only a name.
    The call itself raises UsageError for a file that is missing, unreadable or not text.
    """
    head, blocks = _peek(read_text(source, stream))
    damage: list[SeedLine] = []
    if is_json(head) or is_markup(head):
        seeds = _from_structure(_numbered(lines_of(blocks, MAX_BYTES), damage), name_of(source))
    else:
        named_csv = str(source).lower().removesuffix(".gz").endswith(".csv")
        seeds = _from_lines(_numbered(lines_of(blocks, MAX_ROW_LENGTH), damage), named_csv)
    return itertools.chain(seeds, damage)


def _peek(blocks: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The start of the text without the space before it, and all of the blocks."""
    first = next(blocks, "")  # damage shows only after it
    return first.lstrip()[:_HEAD_LENGTH], itertools.chain([first], blocks)


def _from_structure(lines: Iterator[tuple[int, str]], name: str) -> Iterable[SeedLine]:
    """JSON Lines are streamed. The other kinds are read whole."""
    first = next(((number, line.lstrip()) for number, line in lines if line.strip()), (1, ""))
    if is_json_lines(first[1]):
        return json_lines_seeds(itertools.chain([first], lines))
    held, length = [], 0
    for _, line in itertools.chain([first], lines):
        held.append(line)
        if (length := length + len(line) + 1) > MAX_BYTES:
            raise UsageError(f"{name} is markup or JSON of more than {MAX_BYTES >> 20} MiB: save its URLs as a list")
    text = "\n".join(held)
    return listed_seeds(text) or (json_seeds(text) if is_json(text) else linked_seeds(text))


def _from_lines(lines: Iterator[tuple[int, str]], named_csv: bool) -> Iterator[SeedLine]:
    sample = _take_sample(lines)
    texts = [line for _, line in sample]
    titled = has_titles(texts)
    table = find_table(texts, named_csv, needs_header=titled)
    everything = itertools.chain(sample, lines)
    if table:
        return table_seeds(everything, table)
    if titles_stand_above(texts):
        return list_seeds((numbered for numbered in everything if has_scheme(unpad(numbered[1]))), 0, titled)
    top = itertools.takewhile(lambda numbered: not looks_like_url(unwrap(numbered[1])), sample[:MAX_TITLE_LINES])
    header_number = next((number for number, line in top if is_list_header(line)), 0)
    return list_seeds(everything, header_number, titled)


def _numbered(lines: Iterator[str], damage: list[SeedLine]) -> Iterator[tuple[int, str]]:
    """Number the lines. If the file breaks off, end there and note it in `damage`."""
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            yield number, line
    except DamagedFile as error:
        damage.append(bad_line(number + 1, "", f"the rest of the file cannot be read: {error}"))


def _take_sample(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    sample, in_quotes = [], False
    lines_left, length_left = SAMPLE_LINES, _MAX_SAMPLE_LENGTH
    for number, line in lines:
        sample.append((number, line))
        lines_left -= not is_filler(line)
        length_left -= len(line) + 50  # even an empty line costs memory
        in_quotes ^= line.count('"') % 2 == 1  # half a row would mislead
        if (lines_left <= 0 and not in_quotes) or length_left <= 0:
            break
    return sample
