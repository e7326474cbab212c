"""Rewrite a page as plain, well-nested HTML that html.parser reads as a browser reads the original.

Left to itself it takes quadratic time over unclosed tags, rejects some comments, turns the &copy of a query into ©,
finds links in textareas and nests each unclosed paragraph in the last, and all this varies with Python's version.
"""

import re
from collections import Counter
from html import escape

from longline.content.html.markup import TokenKind, attributes, tokens, unescape_text
from longline.content.markup_limits import MAX_DEPTH, first_tags

# Beautiful Soup takes some 30 times as long over a tag as the fast parser does.
MAX_SOUP_TAGS = 30_000
MAX_SOUP_DETAILS = 100_000  # attributes and ampersands, each of which costs a call


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_VOID = _names("area base basefont bgsound br col embed frame hr img input keygen link meta param source track wbr")
_RENAMED = {"image": "img", "xmp": "pre", "plaintext": "pre"}
_TABLE_PARTS = _names("caption table tbody td tfoot th thead tr")
_TABLES = _names("table template")
_SCOPES = _TABLES | _names("caption object td th")
_BLOCKS = _names(
    "address article aside blockquote center dd details dialog div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre section summary table ul"
)
# For a start tag: the open elements that it ends, and those that shield them from it.
_ENDS = {
    "a": (_names("a"), _SCOPES),
    "li": (_names("li"), _SCOPES | _names("menu ol ul")),
    "option": (_names("option"), _SCOPES),
    "tr": (_names("tr"), _TABLES),
    **dict.fromkeys(("dd", "dt"), (_names("dd dt"), _SCOPES | _names("dl"))),
    **dict.fromkeys(("td", "th"), (_names("td th"), _TABLES)),
}
_PARAGRAPH = _names("p")
_is_plain_name = re.compile(r"[a-z][a-z0-9_:.-]{0,63}").fullmatch


def tidy(text: str, notes: list[str]) -> str:
    """The page as well-nested HTML, with html and body as empty elements, cut to the limits as `notes` then says."""
    kept = first_tags(text, MAX_SOUP_TAGS)
    writer = _HtmlWriter()
    for kind, name, source in tokens(kept.replace("\r\n", "\n").replace("\r", "\n")):
        writer.write(kind, name, source)
        if writer.details > MAX_SOUP_DETAILS:
            writer.pieces.pop()
            notes.append(f"page cut at {MAX_SOUP_DETAILS:,} attributes and ampersands")
            break
    else:
        if len(kept) < len(text):
            notes.append(f"page cut at {MAX_SOUP_TAGS:,} tags")
    if writer.flattened:
        notes.append(f"nesting cut at {MAX_DEPTH} levels")
    return "".join(writer.pieces)


class _HtmlWriter:
    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.details = 0
        self.flattened = False
        self._open: list[str] = []
        self._open_count: Counter[str] = Counter()
        self._in_json = False

    def write(self, kind: TokenKind, name: str, source: str) -> None:
        if kind is TokenKind.TEXT or (kind is TokenKind.RAW_TEXT and name in ("title", "textarea")):
            self._add(escape(unescape_text(source), quote=False))
        elif kind is TokenKind.RAW_TEXT:
            if name == "xmp":
                self._add(escape(source, quote=False))
            elif name == "script" and self._in_json:
                self.pieces.append(source.replace("<", "\\u003c"))
        elif name != "head":
            name = _RENAMED.get(name) or (name if _is_plain_name(name) else "span")
            if kind is TokenKind.START:
                self._start(name, attributes(source))
            else:
                self._end(frozenset([name]), _TABLES if name in _TABLE_PARTS else _SCOPES)

    def _add(self, piece: str) -> None:
        self.details += piece.count("&")
        self.pieces.append(piece)

    def _start(self, name: str, values: dict[str, str]) -> None:
        if name in _BLOCKS:
            self._end(_PARAGRAPH, _SCOPES)
        if name in _ENDS:
            self._end(*_ENDS[name])
        self._in_json = "ld+json" in values.get("type", "").lower()
        self.details += len(values)
        written = "".join(f' {key}="{escape(value)}"' for key, value in values.items() if _is_plain_name(key))
        if name in _VOID or name in ("html", "body"):
            self._add(f"<{name}{written}/>")
            return
        if len(self._open) >= MAX_DEPTH - 2:  # html and body are levels too
            self.flattened = True
            self._pop()
        self._open.append(name)
        self._open_count[name] += 1
        self._add(f"<{name}{written}>")

    def _end(self, names: frozenset[str], shields: frozenset[str]) -> None:
        if not any(self._open_count[name] for name in names):
            return
        for name in reversed(self._open):
            if name in names:
                while self._pop() != name:
                    pass
                return
            if name in shields:
                return

    def _pop(self) -> str:
        name = self._open.pop()
        self._open_count[name] -= 1
        self.pieces.append(f"</{name}>")
        return name
