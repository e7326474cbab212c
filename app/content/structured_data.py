"""What a page declares for machines: its JSON-LD, its Open Graph data and its author."""

import json
from typing import Any, NamedTuple

from turbohtml import Document

from longline.content.html.page import tree_of
from longline.content.text.metadata import one_line

_LONGEST_AUTHOR = 500


class Declared(NamedTuple):
    json_ld: list[Any]  # the value of each block that is valid JSON
    open_graph: dict[str, str]
    author: str | None


def declared_in(html: str, url: str) -> Declared:
    document = tree_of(html, url)
    # An escape such as \ud83d, half of an emoji, gives a character that no export could write.
    json_ld = json.loads(json.dumps(document.json_ld(), ensure_ascii=False).encode(errors="replace"))
    return Declared(json_ld, dict(document.opengraph()), _author(document, json_ld))


def _author(document: Document, json_ld: list[Any]) -> str | None:
    """From JSON-LD, or else from the tags that name one. Several are parted by commas."""
    nodes = [node for value in json_ld for top in _listed(value) for node in (top, *_graph_of(top))]
    things = [node for node in nodes if isinstance(node, dict)]
    by_id = {thing["@id"]: thing for thing in things if isinstance(thing.get("@id"), str)}
    for thing in things:
        if names := list(filter(None, (_name_of(author, by_id) for author in _listed(thing.get("author"))))):
            return one_line(", ".join(dict.fromkeys(names)), _LONGEST_AUTHOR)
    return one_line(document.article().byline or "", _LONGEST_AUTHOR)


def _name_of(author: Any, by_id: dict[str, Any]) -> str | None:
    if isinstance(author, dict):
        author = author.get("name") or by_id.get(str(author.get("@id")), {}).get("name")
    return author if isinstance(author, str) and not author.startswith(("http://", "https://")) else None


def _graph_of(node: Any) -> list[Any]:
    return _listed(node.get("@graph")) if isinstance(node, dict) else []


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
