"""What differs between two texts: by line, and within lines that were replaced, by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from rapidfuzz.distance import Indel, Levenshtein

MOST_CHARACTERS = 1_000_000  # of each text that are compared
_MOST_PIECES = 20_000  # lines or words; comparing takes a bit for each pair
_CONTEXT = 2  # lines
_MOST_LINES = 2000  # that are given
_LEAST_ALIKE = 0.5  # below this, marking words would only pick out chance matches

Kind = Literal["same", "removed", "added", "skipped"]


@dataclass(frozen=True)
class Line:
    kind: Kind
    parts: list[tuple[str, bool]]  # each with whether it is what differs

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.parts)


@dataclass(frozen=True)
class Diff:
    lines: list[Line]
    removed: int
    added: int
    is_cut: bool


def compare(old: str, new: str, *, whole: bool = False) -> Diff:
    """Blank lines do not count. Unless it is to be `whole`, it is cut to what a page can show."""
    characters, pieces, shown = (None, None, None) if whole else (MOST_CHARACTERS, _MOST_PIECES, _MOST_LINES)
    both = [[line for line in text[:characters].splitlines() if line.strip()] for text in (old, new)]
    before, after = (lines[:pieces] for lines in both)
    has_many_lines = max(map(len, both)) > _MOST_PIECES
    # Levenshtein's way needs little memory, but may pass over a line that both have.
    edits = Levenshtein.opcodes(before, after) if whole and has_many_lines else Indel.opcodes(before, after)
    lines: list[Line] = []
    for is_same, steps in groupby(edits, lambda step: step.tag == "equal"):
        run = list(steps)
        gone, come = before[run[0].src_start : run[-1].src_end], after[run[0].dest_start : run[-1].dest_end]
        lines += _context(gone) if is_same else _replaced(gone, come, by_word=len(lines) < _MOST_LINES)
    removed, added = (sum(line.kind == kind for line in lines) for kind in ("removed", "added"))
    is_long = max(len(old), len(new)) > MOST_CHARACTERS or has_many_lines or len(lines) > _MOST_LINES
    return Diff(lines[:shown] if removed or added else [], removed, added, is_long and not whole)


def _context(same: list[str]) -> list[Line]:
    lines = [Line("same", [(line, False)]) for line in same]
    if (skipped := len(same) - 2 * _CONTEXT) > 1:
        lines[_CONTEXT:-_CONTEXT] = [Line("skipped", [(f"{skipped:,} lines are the same", False)])]
    return lines


def _replaced(gone: list[str], come: list[str], by_word: bool) -> Iterator[Line]:
    before, after = (re.findall(r"\w+|\W", "\n".join(lines)) for lines in (gone, come))
    marks = [False] * len(before), [False] * len(after)
    is_short = by_word and max(len(before), len(after)) <= _MOST_PIECES
    if is_short and Indel.normalized_similarity(before, after) >= _LEAST_ALIKE:
        for edit in Indel.editops(before, after):
            if edit.tag == "delete":
                marks[0][edit.src_pos] = True
            else:
                marks[1][edit.dest_pos] = True
    yield from _lines("removed", before, marks[0])
    yield from _lines("added", after, marks[1])


def _lines(kind: Kind, words: list[str], marks: list[bool]) -> Iterator[Line]:
    for is_break, line in groupby(zip(words, marks, strict=True), lambda pair: pair[0] == "\n"):
        if not is_break:
            runs = groupby(line, lambda pair: pair[1])
            yield Line(kind, [("".join(word for word, _ in run), differs) for differs, run in runs])
