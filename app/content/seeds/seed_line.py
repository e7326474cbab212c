"""What became of one line of a seed file."""

import re

from msgspec import Struct

from longline.content.seeds.lines import MAX_LINE_LENGTH
from longline.core.urls.resolve import BadUrl, resolve_seed

MAX_QUOTED_LENGTH = 200

_UNREADABLE = re.compile("[\x00-\x1f\x7f\ufffd]")
_PASSWORD = re.compile(r":(?!//)[^\s/]*@")


class SeedLine(Struct, frozen=True, gc=False):
    """A seed or a complaint: exactly one of `url` and `error` is set."""

    number: int  # of the line, from 1
    text: str  # the line; for a bad one, shortened and safe to print
    url: str | None = None
    error: str | None = None
    weight: float | None = None


def seed_line(number: int, line: str, written: str, weight: float | None = None) -> SeedLine:
    """The seed for the URL that was `written` in this line."""
    if len(line) > MAX_LINE_LENGTH:
        return bad_line(number, line, f"the line is longer than {MAX_LINE_LENGTH:,} characters")
    if _UNREADABLE.search(written):
        return bad_line(number, line, "the URL holds a control character, or bytes that are not text")
    try:
        url = resolve_seed(written)
    except BadUrl as error:
        return bad_line(number, line, str(error))
    return SeedLine(number, line.strip(), url, None, weight)


def bad_line(number: int, line: str, error: str) -> SeedLine:
    text = _PASSWORD.sub(":***@", line.strip()[: 10 * MAX_QUOTED_LENGTH])
    if len(text) > MAX_QUOTED_LENGTH:
        text = text[: MAX_QUOTED_LENGTH - 1] + "…"
    printable = "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)
    return SeedLine(number, printable, error=error)
