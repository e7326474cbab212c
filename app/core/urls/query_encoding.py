"""A browser sends a link's query in the encoding of the page that holds the link."""

import re
from functools import lru_cache
from urllib.parse import quote_from_bytes

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_SENT_AS_UTF_8 = frozenset({"utf-8", "utf8", "utf-16", "utf-16le", "utf-16be", "replacement"})

# The lead bytes that the Encoding Standard's encoders write; its decoders read more.
_LEAD_BYTES = {
    "big5": range(0xA1, 0xFF),
    "euc-jp": (0x8E, *range(0xA1, 0xFF)),
    "euc-kr": range(0x81, 0xFF),
    "gb18030": range(0x81, 0xFF),
    "gbk": range(0x81, 0xFF),
    "shift_jis": (*range(0x81, 0xA0), *range(0xE0, 0xED), *range(0xFA, 0xFD)),
}
# Where its encoders do not take the first sequence that decodes to the character.
_EXCEPTIONS = {
    "big5": {"═": "f9f9", "╞": "f9e9", "╡": "f9eb", "╪": "f9ea", "十": "a451", "卅": "a4ca"},
    "euc-jp": {"¥": "5c", "‾": "7e", "−": "a1dd"},
    "gb18030": {"€": "a2e3"},
    "shift_jis": {"¥": "5c", "‾": "7e", "−": "817c"},
}


def encode_query(query: str, encoding: str) -> str:
    """Escape what is not ASCII in `query` as bytes of `encoding`, a name from the Encoding Standard."""
    encoding = encoding.lower()
    if encoding in _SENT_AS_UTF_8:
        return query
    return _NOT_ASCII.sub(lambda run: _escape(run[0], encoding), query)


def _escape(text: str, encoding: str) -> str:
    if encoding == "iso-2022-jp":  # it has shift states, so no table of characters can hold it
        return _quote(text.encode("iso2022_jp", "xmlcharrefreplace"), also="#&")
    table = _encoder_table(encoding)
    return "".join(table.get(character) or _escape_unlisted(character, encoding) for character in text)


def _escape_unlisted(character: str, encoding: str) -> str:
    if encoding == "gb18030":
        return _quote(character.encode("gb18030"))
    return f"%26%23{ord(character)}%3B"


def _quote(data: bytes, also: str = "") -> str:
    return quote_from_bytes(data, safe=bytes(byte for byte in range(0x21, 0x7F) if chr(byte) not in also))


@lru_cache(maxsize=64)
def _encoder_table(encoding: str) -> dict[str, str]:
    """Invert the standard's decoder, as Python's codecs of the same names cover other characters."""
    import turbohtml.detect  # noqa: F401  # registers the whatwg-* codecs

    sequences = [bytes([byte]) for byte in range(0x80, 0x100)]
    sequences += [bytes([lead, trail]) for lead in _LEAD_BYTES.get(encoding, ()) for trail in range(0x40, 0xFF)]
    found = {character: bytes.fromhex(digits) for character, digits in _EXCEPTIONS.get(encoding, {}).items()}
    for sequence in sequences:
        if len(character := sequence.decode(f"whatwg-{encoding}")) == 1 and character != "\ufffd":
            found.setdefault(character, sequence)
    return {
        character: "".join(chr(byte) if byte < 0x7F else f"%{byte:02X}" for byte in sequence)
        for character, sequence in found.items()
    }
