"""Stream XML to a reader: through expat while it is sound, and through a forgiving scanner if it is not.

Both begin at the root element. Neither sees a DTD, so there is nothing to fetch and no entity to expand.
"""

import re
from collections.abc import Iterator
from html.entities import html5
from xml.parsers import expat

from longline.content.feeds.entries import UNREADABLE
from longline.content.feeds.xml_items import RecordReader
from longline.core.settings.model import LONGEST_URL

_MAX_TOKEN = 2**20  # expat reads an unfinished tag or comment anew with each block
_MAX_DEPTH = 256
_MAX_NAMES = 10_000  # expat keeps every name that it meets
_MAX_TAG = 4 * LONGEST_URL

_next_markup = re.compile(r"<(?:(/?)([^\W\d][\w:.-]*+)([\s/][^<>]*+)?>|(!--|!\[CDATA\[)|[!?][^<>]*+>)").search
_CLOSERS = {"!--": "-->", "![CDATA[": "]]>"}
_ATTRIBUTE = re.compile(r"""([^\s="']++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s"']++)))?""")
# Only a reference with its semicolon counts, so that ?a=1&copy=2 stays as it is.
_REFERENCE = re.compile(r"&(?:#([0-9]{1,8})|#[xX]([0-9a-fA-F]{1,8})|([\w.-]{1,64}+));")
_RECORDS = frozenset({"url", "sitemap", "item", "entry"})
_VOID = frozenset({"br", "hr", "img"})
_LEAVES = frozenset(
    {"loc", "lastmod", "changefreq", "priority", "title", "link", "guid", "id", "pubdate", "updated", "ttl"}
)


class BrokenXml(Exception):
    """Expat cannot go on. The message says why."""

    def __init__(self, reason: str, *, is_at_end: bool = False) -> None:
        super().__init__(reason)
        self.is_at_end = is_at_end


def parse(blocks: Iterator[str], reader: RecordReader) -> None:
    """Parse sound XML, or raise BrokenXml."""
    names: dict[str, str] = {}
    parser = expat.ParserCreate("utf-8", intern=names)
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    fed = 0
    try:
        for block in blocks:
            data = block.encode()
            parser.Parse(data, False)
            fed += len(data)
            if fed - parser.CurrentByteIndex > _MAX_TOKEN or reader.depth > _MAX_DEPTH or len(names) > _MAX_NAMES:
                raise BrokenXml("markup too long, deep or varied")
    except expat.ExpatError as error:
        raise BrokenXml(expat.ErrorString(error.code)) from None
    try:
        parser.Parse(b"", True)
    except expat.ExpatError:
        raise BrokenXml("it ends early", is_at_end=True) from None


class LenientScanner:
    """Reads what expat refuses, in linear time, and pairs up its tags. lxml's `recover` spoils and loses URLs."""

    def __init__(self, reader: RecordReader, declared_entities: frozenset[str]) -> None:
        self._reader = reader
        self._declared = declared_entities
        self._open: list[str] = []
        self._open_counts: dict[str, int] = {}

    def scan(self, blocks: Iterator[str]) -> None:
        held: list[str] = []
        size = 0
        for block in blocks:
            held.append(block)
            size += len(block)
            if size >= 2 * _MAX_TOKEN:
                window = "".join(held)
                held = [window[self._scan(window, size - _MAX_TOKEN) :]]
                size = len(held[0])
        self._scan("".join(held), size)

    def _scan(self, window: str, stop: int) -> int:
        """Read the markup that begins before `stop`, and return where to go on."""
        reader, position = self._reader, 0
        never_closed: set[str] = set()
        while (found := _next_markup(window, position)) and found.start() < stop:
            reader.spend(2)
            if reader.wants_text:
                self._text(window[position : found.start()])
            position = found.end()
            slash, name, source, opener = found.groups()
            if slash:
                self._close(name.lower())
            elif name:
                self._start(name.lower(), source or "")
            elif opener and opener not in never_closed:
                if (end := window.find(_CLOSERS[opener], position)) < 0:
                    never_closed.add(opener)
                    continue
                if opener != "!--":
                    reader.text(window[position:end])
                position = end + len(_CLOSERS[opener])
        end = found.start() if found else max(position, stop)
        self._text(window[position:end])
        return end

    def _start(self, name: str, source: str) -> None:
        if name.rpartition(":")[2] in _RECORDS:
            self._close(name)
        elif name in _LEAVES and self._open and self._open[-1] in _LEAVES:
            self._close(self._open[-1])
        if len(self._open) >= _MAX_DEPTH:
            self._unwind()
        attributes = {}
        if "=" in source:
            for key, double, single, bare in _ATTRIBUTE.findall(source.removesuffix("/"), 0, _MAX_TAG):
                attributes[key] = self._unescape(double or single or bare)
                self._reader.spend(1)
        self._reader.start(name, attributes)
        if source.endswith("/") or name in _VOID:
            self._reader.end(name)
        else:
            self._open.append(name)
            self._open_counts[name] = self._open_counts.get(name, 0) + 1

    def _unwind(self) -> None:
        """Close a pile of tags that were left open, down to the record or the root that holds them."""
        while len(self._open) > _MAX_DEPTH // 2 or (len(self._open) > 1 and self._open[-1] not in _RECORDS):
            self._close(self._open[-1])

    def _close(self, name: str) -> None:
        """Close the element with all that is open inside it. An end tag without a start is passed over."""
        while name in self._open_counts:
            inner = self._open.pop()
            if self._open_counts[inner] == 1:
                self._open_counts.pop(inner)
            else:
                self._open_counts[inner] -= 1
            self._reader.end(inner)
            if inner == name:
                return

    def _text(self, source: str) -> None:
        if source and self._reader.wants_text:
            self._reader.text(self._unescape(source))

    def _unescape(self, source: str) -> str:
        if "&" not in source:
            return source
        self._reader.spend(source.count(";"))
        return _REFERENCE.sub(self._character, source)

    def _character(self, reference: re.Match[str]) -> str:
        decimal, hexadecimal, name = reference.groups()
        if name:
            return html5.get(f"{name};", UNREADABLE if name in self._declared else reference[0])
        code = int(decimal) if decimal else int(hexadecimal, 16)
        return chr(code) if 0 < code < 0xD800 or 0xDFFF < code <= 0x10FFFF else UNREADABLE
