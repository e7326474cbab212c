"""JSON Feed 1 and 1.1, read item by item: `json.loads` would lose every item to one fault."""

import json
import re
from collections.abc import Iterator

from longline.content.feeds.entries import (
    MAX_HUBS,
    EntryCollector,
    LimitReached,
    NotAListing,
    is_absolute,
    resolve_listed,
)

_MAX_CHARACTERS = 10 * 2**20
_MAX_BRACKETS = 1_000_000  # an empty list takes thirty times its text in memory
_MAX_VALUES = 200_000

_decode_value = json.JSONDecoder(strict=False).raw_decode
_SEPARATORS = re.compile(r"[\s,:]*+")


def read_json_feed(blocks: Iterator[str], collector: EntryCollector) -> None:
    feed: dict[str, object] = {}
    try:
        with collector.until_limit():
            for key, value in _members(_bounded_text(blocks, collector)):
                if key == "items":
                    _add_item(value, collector)
                elif key in ("version", "feed_url", "home_page_url", "hubs"):
                    feed[key] = value
    except (ValueError, RecursionError):
        collector.notes.append("broken JSON: read as far as the fault")
    if "jsonfeed.org" not in _string(feed, "version") and not feed.keys() & {"feed_url", "home_page_url"}:
        raise NotAListing("JSON that is not a JSON Feed")
    collector.add_link("self", _string(feed, "feed_url"), collector.url)
    hubs = feed.get("hubs")
    for hub in hubs[: 10 * MAX_HUBS] if isinstance(hubs, list) else ():
        if _string(hub, "type").lower() in ("websub", "pubsubhubbub", ""):
            collector.add_link("hub", _string(hub, "url"), collector.url)


def _bounded_text(blocks: Iterator[str], collector: EntryCollector) -> str:
    held: list[str] = []
    characters = brackets = 0
    for block in blocks:
        characters += len(block)
        brackets += block.count("[") + block.count("{")
        if characters > _MAX_CHARACTERS or brackets > _MAX_BRACKETS:
            collector.notes.append("cut at the limit on the size of JSON")
            break
        held.append(block)
    return "".join(held)


def _members(text: str) -> Iterator[tuple[object, object]]:
    """The keys and values of the outer object, with each of the items as a value of its own."""
    position, in_items = 1, False
    for _ in range(_MAX_VALUES):
        position = _skip(text, position)
        if text.startswith("]" if in_items else "}", position):
            if not in_items:
                return
            position, in_items = position + 1, False
            continue
        value, position = _decode_value(text, position)
        if in_items:
            yield "items", value
            continue
        key, position = value, _skip(text, position)
        if key == "items" and text.startswith("[", position):
            position, in_items = position + 1, True
        else:
            value, position = _decode_value(text, position)
            yield key, value
    raise LimitReached(f"cut at {_MAX_VALUES:,} JSON values")


def _skip(text: str, position: int) -> int:
    return found.end() if (found := _SEPARATORS.match(text, position)) else position


def _add_item(item: object, collector: EntryCollector) -> None:
    identifier = _string(item, "id")
    if link := _string(item, "url") or (identifier if is_absolute(identifier) else _string(item, "external_url")):
        dates = _string(item, "date_modified"), _string(item, "date_published")
        collector.add(resolve_listed(link, collector.url), *dates)


def _string(members: object, key: str) -> str:
    value = members.get(key) if isinstance(members, dict) else None
    return value if isinstance(value, str) else ""
