"""Decode a page as a browser does: by its byte order mark, its header, its own declaration, or else a guess."""

import re
from itertools import islice

from longline.content import decoding
from longline.content.html.markup import TokenKind, attributes, tokens

_HEAD_BYTES = 2048  # most declarations are in here, which saves a pass over the page
_MAX_TOKENS = 100_000
_CONTENT_LABEL = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^"';\s][^;\s]*)|)""", re.IGNORECASE)
# The HTML Standard's corrections to what a page says of itself: one that could be read as ASCII is not UTF-16.
_SELF_DECLARED = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}


def decode_html(body: bytes, content_type: str | None, url: str = "") -> tuple[str, str]:
    """The page's text, and the Encoding Standard's name for its encoding, in lower case."""
    charset = (
        decoding.marked_charset(body[:3])  # browsers know no UTF-32, whose mark has four bytes
        or decoding.charset_named(decoding.header_label(content_type) or "")
        or decoding.unmarked_utf_16(body[:4])
        or _declared_charset(body)
        or decoding.guess_charset(body, url)
    )
    return html_of(body, charset), charset


def html_of(body: bytes, charset: str) -> str:
    """The text of a page whose charset is known, without NUL or a byte order mark."""
    return decoding.decode(body, charset).replace("\0", "").removeprefix("\ufeff")


def _declared_charset(body: bytes) -> str | None:
    # By hand, as turbohtml's `detect` misses a meta element after the first 1,024 bytes and believes one that a script
    # quotes. Its `parse` finds the late one, but by building the whole tree, before our limits on a page apply.
    charset = _meta_charset(body[:_HEAD_BYTES])
    if not charset and len(body) > _HEAD_BYTES and (last := body.lower().rfind(b"charset")) >= 0:
        charset = _meta_charset(body[: last + _HEAD_BYTES])
    if not charset and (found := decoding.XML_DECLARATION.match(body)):
        charset = decoding.charset_named(found[1].decode())
    return charset and _SELF_DECLARED.get(charset, charset)


def _meta_charset(head: bytes) -> str | None:
    for kind, name, source in islice(tokens(head.decode("latin-1")), _MAX_TOKENS):
        if name == "meta" and kind is TokenKind.START:
            values = attributes(source)
            labels = [values.get("charset", "")]
            if values.get("http-equiv", "").lower() == "content-type":
                labels += map("".join, _CONTENT_LABEL.findall(values.get("content", ""))[:1])
            if charset := next(filter(None, map(decoding.charset_named, labels)), None):
                return charset
    return None
