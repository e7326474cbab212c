"""JSON Lines."""

import re
from collections.abc import Iterable
from typing import IO, Any

import msgspec

# In UTF-8: what JSON leaves bare, though a terminal obeys it or a reader of lines splits on it.
_NOT_PLAIN = re.compile(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")


def json_line(value: Any) -> bytes:
    line = msgspec.json.encode(value)
    return _NOT_PLAIN.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), line) + b"\n"


def json_text(value: Any) -> str:
    return json_line(value)[:-1].decode()


def write_jsonl(rows: Iterable[dict[str, Any]], output: IO[bytes]) -> int:
    count = 0
    for row in rows:
        output.write(json_line(row))
        count += 1
    return count
