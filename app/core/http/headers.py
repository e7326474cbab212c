"""The head of an HTTP response, read as leniently as a browser reads it."""

import re
from collections.abc import Iterable, Iterator

TOKEN = r"[!#$%&'*+.^_`|~0-9A-Za-z-]+"

_MAX_CONTENT_TYPE = 1024
_FIELD_NAME = re.compile(TOKEN)
_STATUS_LINE = re.compile(rb"HTTP(?:/\S*)?[ \t]*([0-9]{0,4})", re.IGNORECASE)
_MEDIA_TYPE = re.compile(rf"[ \t]*({TOKEN}/{TOKEN})(?=[ \t;(]|$)")
_LIST_ITEM = re.compile(r'(?:[^",]+|"(?:[^"\\]|\\.)*+"?)++')
_CHARSET = re.compile(r';[ \t]*charset=(?:"[^"]*"|[^;]+)', re.IGNORECASE)


class Headers:
    """Header fields in the order received. Names match in any case; values are the bytes read as Latin-1."""

    __slots__ = ("_fields", "_values")

    def __init__(self, fields: Iterable[tuple[str, str]] = ()) -> None:
        self._fields = tuple(fields)
        self._values: dict[str, list[str]] = {}
        for name, value in self._fields:
            self._values.setdefault(name.lower(), []).append(value)

    def get(self, name: str) -> str | None:
        """The field's value. Copies that agree count once; copies that differ are joined with commas."""
        values = self._values.get(name.lower())
        return None if values is None else ", ".join(dict.fromkeys(values))

    def get_all(self, name: str) -> list[str]:
        return list(self._values.get(name.lower(), ()))

    def tokens(self, name: str) -> list[str]:
        """The items of a comma-separated field, in lower case, over all its copies."""
        items = (item.strip(" \t") for value in self._values.get(name.lower(), ()) for item in value.split(","))
        return [item.lower() for item in items if item]

    def content_type(self) -> str | None:
        """The Content-Type that counts, by the Fetch standard: the last valid one.

        If it has no charset, it inherits that of an earlier one with the same media type.
        """
        chosen, essence, charset = None, None, ""
        for value in self._values.get("content-type", ()):
            for item in _LIST_ITEM.findall(value, 0, _MAX_CONTENT_TYPE):
                match = _MEDIA_TYPE.match(item)
                if match is None or match[1] == "*/*":
                    continue
                if match[1].lower() != essence:
                    essence, charset = match[1].lower(), ""
                chosen = item.strip(" \t")
                if own := _CHARSET.search(item):
                    charset = own[0]
                else:
                    chosen += charset
        return chosen

    def media_type(self) -> str | None:
        """The declared type without its parameters, in lower case."""
        match = _MEDIA_TYPE.match(self.content_type() or "")
        return match[1].lower() if match else None

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._values

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Headers) and self._fields == other._fields

    def __hash__(self) -> int:
        return hash(self._fields)

    def __repr__(self) -> str:
        return f"Headers({list(self._fields)!r})"


def parse_head(head: bytes) -> tuple[int, Headers]:
    """The status and the fields of a head. Raises ValueError if it does not begin with a status line."""
    status, headers, _ = parse_head_with_notes(head)
    return status, headers


def parse_head_with_notes(head: bytes) -> tuple[int, Headers, list[str]]:
    """As `parse_head`, with a note for each kind of repair that was needed."""
    status_line, *lines = head.replace(b"\0", b" ").splitlines() or [b""]
    match = _STATUS_LINE.match(status_line)
    if match is None or (match[1] and not 100 <= int(match[1]) <= 999):
        raise ValueError(f"not an HTTP status line: {status_line[:40]!r}")
    notes = set() if match[1] else {"status code missing"}
    fields: list[tuple[str, list[str]]] = []  # a value may be folded over several lines
    continuable = False
    for raw_line in filter(None, lines):
        line = raw_line.decode("latin-1")
        if line[0] in " \t" and continuable:
            fields[-1][1].append(line.strip(" \t"))
            continue
        written_name, colon, value = line.partition(":")
        name = written_name.rstrip(" \t")
        continuable = bool(colon and _FIELD_NAME.fullmatch(name))
        if continuable:
            fields.append((name, [value.strip(" \t")]))
        if not continuable or name != written_name:
            notes.add("malformed header line")
    headers = Headers([(name, " ".join(parts).strip(" ")) for name, parts in fields])
    return int(match[1] or 200), headers, sorted(notes)


def with_field(head: bytes, name: str, value: str) -> bytes:
    """The head with one more field at its end."""
    return head.rstrip(b"\r\n") + f"\r\n{name}: {value}\r\n\r\n".encode("latin-1")


def rename_fields(head: bytes, names: Iterable[str]) -> bytes:
    """Put `X-Crawler-` before the named fields, so that a reader of the archive sees them but does not obey them."""
    for name in names:
        head = re.sub(rb"(?i)(?<=[\r\n])(?=%s[ \t\0]*:)" % name.encode(), b"X-Crawler-", head)
    return head
