"""Split HTML into tags and text where a browser would, in linear time and with no parser's help."""

import re
from collections.abc import Iterator
from enum import Enum
from html import unescape
from html.entities import html5
from itertools import islice

MAX_ATTRIBUTES = 256  # of one tag

_S = r"\t\n\f\r "
_VALUE = rf"""(?:"[^"]*+"?|'[^']*+'?|[^{_S}>]*+)"""
# Every branch runs to the end of the text if it is never closed, so no part of the text is read twice.
_next_markup = re.compile(
    r"<!--(?:-?>|.*?(?:--!?>|\Z))"
    rf"|<(/?)([a-zA-Z][^{_S}/>]*+)((?:[^>=]++|=[{_S}]*+{_VALUE})*+)(>?)"
    r"|<[!?/][^>]*+>?",
    re.DOTALL,
).search
_ATTRIBUTE = re.compile(rf"([^{_S}/][^{_S}/=]*+)(?:[{_S}]*+=[{_S}]*+({_VALUE}))?")
_REFERENCE = re.compile(r"&(#[0-9]+;?|#[xX][0-9a-fA-F]+;?|[a-zA-Z0-9]+[;=]?)")
_LONG_NUMBER = re.compile(r"&#0*+([0-9]{0,8})[0-9]*")
_RAW_TEXT_ENDS = {
    name: re.compile(rf"</{name}[{_S}/>]", re.IGNORECASE | re.ASCII).search
    for name in ("iframe", "noembed", "noframes", "script", "style", "textarea", "title", "xmp")
}


class TokenKind(Enum):
    START = 1
    END = 2
    TEXT = 3
    RAW_TEXT = 4


def tokens(text: str) -> Iterator[tuple[TokenKind, str, str]]:
    """Yield (kind, tag name, source): the source of a tag's attributes, or of the text. Comments are left out."""
    position = 0
    in_svg = False
    while found := _next_markup(text, position):
        if found.start() > position:
            yield TokenKind.TEXT, "", text[position : found.start()]
        position = found.end()
        slash, name, source, closed = found.groups()
        if not closed:
            continue
        name = name.lower()
        if name == "svg":
            in_svg = not slash
        yield TokenKind.END if slash else TokenKind.START, name, source
        if slash:
            continue
        if in_svg and source.endswith("/"):
            in_svg = name != "svg"
            yield TokenKind.END, name, ""
        elif find_end := _RAW_TEXT_ENDS.get(name):
            end = closing.start() if (closing := find_end(text, position)) else len(text)
            yield TokenKind.RAW_TEXT, name, text[position:end]
            position = end
    if position < len(text):
        yield TokenKind.TEXT, "", text[position:]


def attributes(source: str) -> dict[str, str]:
    """The attributes of a tag. The first of two with one name wins."""
    values: dict[str, str] = {}
    for found in islice(_ATTRIBUTE.finditer(source), MAX_ATTRIBUTES):
        if (name := found[1].lower()) not in values:
            value = found[2] or ""
            if value.startswith(('"', "'")):
                value = value[1:].removesuffix(value[0])
            values[name] = _REFERENCE.sub(_attribute_reference, value) if "&" in value else value
    return values


def unescape_text(source: str) -> str:
    """Replace the character references in text."""
    if "&#" in source:  # Python refuses to read a number of thousands of digits
        source = _LONG_NUMBER.sub(lambda found: f"&#{found[1] or 0}" if len(found[0]) > 2 else "&#", source)
    return unescape(source)


def _attribute_reference(found: re.Match[str]) -> str:
    # Unlike in text, only a whole name counts, so that ?a=1&copy=2&section=3 stays as it is.
    return unescape_text(found[0]) if found[1][0] == "#" else html5.get(found[1], found[0])
