"""Decode a page as a browser does: by its byte order mark, its header, its own declaration, or else a guess."""

import codecs
import re
from functools import lru_cache
from itertools import islice

from turbohtml.detect import Detection, detect

from longline.content.html.markup import Kind, attributes, tokens

_BYTE_ORDER_MARKS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16le"), (codecs.BOM_UTF16_BE, "utf-16be"))
# Labels that mean one thing in a header and another in a meta element, by which the rest are looked up.
_HEADER_LABELS = {
    **dict.fromkeys(("utf-16", "utf-16le", "ucs-2", "unicode", "unicodefeff", "csunicode"), "utf-16le"),
    **dict.fromkeys(("utf-16be", "unicodefffe"), "utf-16be"),
    "iso-10646-ucs-2": "utf-16le",
    "x-user-defined": "x-user-defined",
}
_HEAD_BYTES = 2048  # most declarations are in here, which saves a pass over the page
_MAX_TOKENS = 100_000
_SAMPLE_BYTES = 65_536
_UTF_8_MAJORITY = 5  # legacy text read as UTF-8 gives more errors than characters; this many to each error is no chance

_is_label = re.compile(r"[a-z0-9_.:-]{1,40}").fullmatch
_HEADER_CHARSET = re.compile(r"""[;,\s]charset\s*=\s*["']?([^"';,\s]*)""", re.IGNORECASE)
_CONTENT_CHARSET = re.compile(r"""charset\s*=\s*(?:"([^"]*)"|'([^']*)'|([^"';\s][^;\s]*)|)""", re.IGNORECASE)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,200}?encoding\s*=\s*["']([\w.:-]+)["']""")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_TOP_LEVEL_DOMAIN = re.compile(r"https?://[^/]*\.([a-z][a-z0-9-]*)\.?(?::\d+)?(?:/|\Z)")


def decode_html(body: bytes, content_type: str | None, url: str = "") -> tuple[str, str]:
    """The page's text, free of NUL, and the Encoding Standard's name for its encoding, in lower case.

    The top-level domain of `url` helps the guess.
    """
    for mark, marked in _BYTE_ORDER_MARKS:
        if body.startswith(mark):
            return decode_as(body[len(mark) :], marked), marked
    charset = _from_header(content_type) or _bare_utf_16(body) or _from_meta(body) or _from_xml(body)
    charset = charset or _guess(body, url)
    return decode_as(body, charset), charset


def decode_as(body: bytes, charset: str) -> str:
    codec = charset if charset.startswith("utf-") else f"whatwg-{charset}"
    return body.decode(codec, "replace").replace("\0", "")


def _from_header(content_type: str | None) -> str | None:
    if not content_type or not (found := _HEADER_CHARSET.search(content_type)):
        return None
    return _HEADER_LABELS.get(found[1].lower()) or _named(found[1])


def _named(label: str) -> str | None:
    """The encoding that a page means by `label`; one that can be read as ASCII is not UTF-16, whatever it says."""
    label = label.strip("\t\n\f\r ").lower()
    return _look_up(label) if _is_label(label) else None


@lru_cache(maxsize=512)
def _look_up(label: str) -> str | None:
    # The detector holds the standard's table of labels. It passes over one that it does not know, so ask it twice.
    answers = {
        detect(f'<meta charset="{label}"><meta charset="{otherwise}">'.encode()).encoding
        for otherwise in ("utf-8", "koi8-r")
    }
    return str(answers.pop()).lower() if len(answers) == 1 else None


def _bare_utf_16(body: bytes) -> str | None:
    if body.startswith(b"<\0") and body[3:4] == b"\0":
        return "utf-16le"
    return "utf-16be" if body.startswith(b"\0<\0") else None


def _from_meta(body: bytes) -> str | None:
    if charset := _first_declaration(body[:_HEAD_BYTES]):
        return charset
    last = body.lower().rfind(b"charset")
    return _first_declaration(body[: last + _HEAD_BYTES]) if last >= 0 and len(body) > _HEAD_BYTES else None


def _first_declaration(head: bytes) -> str | None:
    for kind, name, source in islice(tokens(head.decode("latin-1")), _MAX_TOKENS):
        if name != "meta" or kind is not Kind.START:
            continue
        values = attributes(source)
        if charset := _named(values.get("charset", "")):
            return charset
        if values.get("http-equiv", "").lower() == "content-type":
            found = _CONTENT_CHARSET.search(values.get("content", ""))
            if found and (charset := _named(found[1] or found[2] or found[3] or "")):
                return charset
    return None


def _from_xml(body: bytes) -> str | None:
    found = _XML_DECLARATION.match(body)
    return _named(found[1].decode()) if found else None


def _guess(body: bytes, url: str) -> str:
    if body.isascii():
        sample = body if b"\x1b$" in body else body[:1024]  # ISO-2022-JP hides in ASCII
    else:
        sample = _sample(body)
        if _is_mostly_utf_8(sample):
            return "utf-8"
    domain = _TOP_LEVEL_DOMAIN.match(url)
    return (detect(sample, Detection(tld=domain[1] if domain else None)).encoding or "windows-1252").lower()


def _sample(body: bytes) -> bytes:
    """The part that tells most. It ends before a <, which is never half of a character."""
    start = found.start() if (found := _NOT_ASCII.search(body)) else 0
    end = body.find(b"<", start + _SAMPLE_BYTES)
    return body[max(0, start - 64) : end if end > 0 else None]


def _is_mostly_utf_8(sample: bytes) -> bool:
    """Whether it is UTF-8, but for stray bytes or a last character cut short."""
    text, _ = codecs.utf_8_decode(sample, "replace", False)
    errors = text.count("\ufffd") - sample.count("\ufffd".encode())
    whole = len(text) - len(text.encode("ascii", "ignore")) - errors
    return whole > 0 and whole >= errors * _UTF_8_MAJORITY


def html_of(body: bytes, charset: str) -> str:
    return decode_as(body, charset).removeprefix("\ufeff")
