"""Splitting lines into rows and cells, and telling which of them look like URLs."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from longline.content.seeds.lines import MAX_ROW_LENGTH

SPACES = " "  # as a separator, any run of white space
SEPARATORS = ("\t", ";", "|", ",", SPACES)  # on a tie the earlier wins: it is the less likely within a cell

_NAME = r"(?:[^\s.,;|:/\\?#@\"'<>()=]+\.)+[^\W\d_][\w-]+\.?"
_ADDRESS = r"\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+\]|localhost|[a-z][\w-]*(?=:\d)"
_SCHEME = r"https?://"
_AUTHORITY = rf"(?:{_SCHEME}[^\s,;|\"/?#]+|(?://)?(?:{_NAME}|{_ADDRESS})(?::\d+)?)"

has_scheme = re.compile(_SCHEME, re.IGNORECASE).match
looks_like_url = re.compile(rf"{_AUTHORITY}(?:[/?#][^\t]*)?", re.IGNORECASE).fullmatch
is_only_a_host = re.compile(_AUTHORITY, re.IGNORECASE).fullmatch

_PADDING = " \t\xa0\u3000\u200b\ufeff\x1a"  # \x1a ends a file under DOS
_QUOTES = {'"': '"', "'": "'", "<": ">", "“": "”", "‘": "’", "`": "`"}

# Blank lines, empty rows, rules, code fences, Excel's "sep=;" and comments. A row may begin with an error such as #N/A.
_filler = re.compile(r"""[\s,;|"'=+:_*-]*+\Z|"?sep=.[",;\s]*\Z|"#\s|#(?![A-Z/0]+[!?]?[,;\t])|//(?:\s|\Z)|```""").match


def is_filler(line: str) -> bool:
    return _filler(unpad(line)) is not None


def unpad(text: str) -> str:
    return text.strip(_PADDING)


def unwrap(cell: str) -> str:
    """Take off padding, and quotes or angle brackets."""
    cell = cell.strip(_PADDING)
    if len(cell) > 1 and _QUOTES.get(cell[0]) == cell[-1]:
        return cell[1:-1].strip(_PADDING)
    return cell


def _split_quoted(text: str, separator: str) -> list[str] | None:
    """The cells, or None if a quote is left open or is out of place."""
    if '" ' in text:
        text = re.sub(rf'(?<=[^"{separator}])" +(?=[{separator}]|\Z)', '"', text)  # csv allows no padding there
    try:
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def split_rows(lines: Iterator[tuple[int, str]], separator: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each row's line number, text and cells. A quoted cell may span lines; a stray quote is taken as text."""
    ends_in_open_quote = re.compile(rf'(?:^|[{separator}]) *+"(?:[^"]|"")*+\Z').search
    ahead: deque[tuple[int, str]] = deque()
    while numbered := (ahead.popleft() if ahead else next(lines, None)):
        number, line = numbered
        if '"' not in line or separator == SPACES:
            yield number, line, line.split(None if separator == SPACES else separator)
            continue
        cells = _split_quoted(line, separator)
        if cells is None and not line.startswith("#") and ends_in_open_quote(line):
            taken: list[tuple[int, str]] = []
            if finished := _finish_row(line, _taking(ahead, lines, taken), separator):
                line, cells = finished
            else:
                ahead.extendleft(reversed(taken))
        yield number, line, cells or line.split(separator)


def _taking(
    ahead: deque[tuple[int, str]], lines: Iterator[tuple[int, str]], taken: list[tuple[int, str]]
) -> Iterator[str]:
    while numbered := (ahead.popleft() if ahead else next(lines, None)):
        taken.append(numbered)
        yield numbered[1]


def _finish_row(text: str, following: Iterator[str], separator: str) -> tuple[str, list[str]] | None:
    """The row's text and cells, if the following lines close its quote properly. If not, that was a stray one."""
    taken, length = [text], len(text)
    for line in following:
        taken.append(line)
        if (length := length + len(line) + 1) > MAX_ROW_LENGTH:
            break
        if '"' not in line.replace('""', ""):
            continue
        if _split_quoted(f'"{line}', separator):
            cells = _split_quoted(whole := "\n".join(taken), separator)
            return (whole, cells) if cells else None
        if not _split_quoted(f'"{line}"', separator):  # which would show that it closes one cell and opens another
            break
    return None
