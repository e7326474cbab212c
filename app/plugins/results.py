"""Turns what a plug-in returned into plain, bounded data that can be stored, or says what is wrong with it."""

import math
import re
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from itertools import islice
from numbers import Integral, Real
from typing import Any

from msgspec import json

from longline.content.markup_limits import MAX_CHARACTERS
from longline.core.plain_text import one_line
from longline.plugins.protocols import Content

MAX_FIELD_BYTES = 250_000  # as JSON, from one plug-in for one document; readers hold a thousand documents at once
_MAX_NESTING = 20
_MAX_LINKS = 100_000
_MAX_LINE = 20_000
_MAX_POINTS = 1e9
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class BadPlugin(Exception):
    """The message says all, so no traceback goes with it."""


def refusal_of(result: object) -> str | None:
    """True and False are faults: either could mean "keep it"."""
    if result is None:
        return None
    if not isinstance(result, str) or not result.strip():
        raise BadPlugin(f"returned {_named(result)}, not None to keep the URL or words that say why not")
    return one_line(result, 200)


def points_of(result: Any) -> float:
    try:
        points = float(result or 0)
    except (TypeError, ValueError, OverflowError):
        raise BadPlugin(f"returned {_named(result)}, not a number of points") from None
    if math.isnan(points):
        raise BadPlugin("returned NaN, not a number of points")
    return round(max(-_MAX_POINTS, min(points, _MAX_POINTS)), 9)


def fields_of(result: object) -> dict[str, Any]:
    if result is None:
        return {}
    if not isinstance(result, Mapping):
        raise BadPlugin(f"returned {_named(result)}, not a dict of fields")
    copier = _Copier()
    fields: dict[str, Any] = copier.copy(result, ())
    copier.require_room(len(json.encode(fields)))
    return fields


def content_of(result: object) -> dict[str, Any]:
    """One character more than a page may have is kept, so that the worker sees that the text was cut."""
    if not isinstance(result, Content):
        raise BadPlugin(f"returned {_named(result)}, not a longline.plugins.Content")
    if isinstance(result.links, str) or not isinstance(result.links, Iterable):
        raise BadPlugin(f"returned {_named(result.links)} as links, not a list of URLs")
    links, room = [], MAX_CHARACTERS
    for link in islice(result.links, _MAX_LINKS):
        links.append(_text(link, "a link", _MAX_LINE))
        if (room := room - len(links[-1])) < 0:
            break
    published_at = result.published_at
    return {name: _text(getattr(result, name), name, _MAX_LINE) for name in ("title", "description", "language")} | {
        "text": _text(result.text, "text", MAX_CHARACTERS + 1),
        "published_at": _text(published_at.isoformat() if isinstance(published_at, date) else published_at, "date", 64),
        "links": links,
        "fields": fields_of(result.fields),
    }


class _Copier:
    """Counts as it goes, and so gives up early on what is huge."""

    def __init__(self) -> None:
        self._size = 0

    def require_room(self, size: int) -> None:
        if size > MAX_FIELD_BYTES:
            raise BadPlugin(f"returned more than {MAX_FIELD_BYTES:,} bytes of fields")

    def copy(self, value: Any, path: tuple[str, ...]) -> Any:
        self._size += 1 + (len(value) if isinstance(value, str) else 0)
        self.require_room(self._size)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return _storable(value)
        if isinstance(value, Integral):
            if not -(2**63) <= int(value) < 2**63:
                raise BadPlugin(f"returned a number of more than 64 bits in the field {path[0]}")
            return int(value)
        if isinstance(value, Real | Decimal):
            return float(value) if math.isfinite(value) else None
        if isinstance(value, date | time):
            return value.isoformat()
        if len(path) >= _MAX_NESTING:
            raise BadPlugin(f"returned more than {_MAX_NESTING} levels in the field {path[0]}")
        if isinstance(value, Mapping):
            return {(name := self._name(key)): self.copy(item, (*path, name)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.copy(item, (*path, "")) for item in value]
        if isinstance(value, set | frozenset):  # in one order, or each visit would seem to bring a change
            return sorted((self.copy(item, (*path, "")) for item in value), key=json.encode)
        raise BadPlugin(f"returned {_named(value)} in the field {path[0]}, which JSON cannot hold")

    def _name(self, key: object) -> str:
        if not isinstance(key, str | int):
            raise BadPlugin(f"returned {_named(key)} as the name of a field")
        return str(self.copy(str(key), ()))


def _text(value: object, role: str, limit: int) -> str:
    if value is not None and not isinstance(value, str):
        raise BadPlugin(f"returned {_named(value)} as {role}, not a str")
    return _storable(str(value or "")[:limit])


def _storable(text: str) -> str:
    """PostgreSQL takes no NUL, and UTF-8 has no lone surrogates. A subclass, such as the soup's, becomes a str."""
    return _UNSTORABLE.sub("\ufffd", str.__str__(text))


def _named(value: object) -> str:
    if value is None or isinstance(value, bool) or (isinstance(value, str) and len(value) < 20):
        return repr(value)
    return f"a value of type {type(value).__name__}"
