"""Reading a column of weights, as spreadsheets of any country write numbers."""

import math
import re
import unicodedata
from collections.abc import Iterable

_GROUPING = re.compile(r"[\s'’_]")
_NUMBER = re.compile(r"\+?([0-9.,]+(?:e[+-]?[0-9]+)?)([kmb%]?)")
_SCALES = {"": 1.0, "k": 1e3, "m": 1e6, "b": 1e9, "%": 0.01}
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # 1,234 is a thousand in London and one in Paris


def decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that most of a column's numbers show. Failing that: where commas are decimal, CSV has semicolons."""
    shown = [_mark_shown(found[1]) for cell in cells if (found := _match(cell))]
    if shown.count(",") == shown.count("."):
        return "," if separator == ";" else "."
    return max(",.", key=shown.count)


def parse_weight(cell: str, usual_mark: str) -> float | None:
    """The cell's number, or None if it is not a finite one from zero up."""
    if (found := _match(cell)) is None:
        return None
    mark = _mark_shown(found[1]) or usual_mark
    try:
        weight = float(found[1].replace("," if mark == "." else ".", "").replace(mark, ".")) * _SCALES[found[2]]
    except ValueError:
        return None
    return weight if math.isfinite(weight) else None


def _match(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(_GROUPING.sub("", unicodedata.normalize("NFKC", cell)).lower())


def _mark_shown(number: str) -> str | None:
    last = max(number.rfind(","), number.rfind("."))
    if last < 0 or _EITHER_WAY.fullmatch(number):
        return None
    if number.count(number[last]) > 1:  # only a mark of thousands comes twice
        return "," if number[last] == "." else "."
    return number[last]
