"""The fields that an export can have, and the choice among them that `--fields` makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from longline.core.errors import UsageError
from longline.core.plain_text import one_line

# A "json" value is anything, and `--fields NAME.KEY` picks from it.
Kind = Literal["text", "integer", "real", "boolean", "time", "texts", "json"]
Row = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Column:
    """It is read from the attribute of its name."""

    name: str
    kind: Kind = "text"
    usual: bool = True

    def read(self, source: object) -> Any:
        attribute, dot, keys = self.name.partition(".")
        value = getattr(source, attribute)
        return _pick(value, keys) if dot else value


DOCUMENT_FIELDS = (
    Column("id"),
    Column("url"),
    Column("host"),
    Column("status", "integer"),
    Column("fetched_at", "time"),
    Column("title"),
    Column("description"),
    Column("published_at"),
    Column("text"),
    Column("language"),
    Column("canonical_url"),
    Column("content_hash"),
    Column("depth", "integer"),
    Column("batches", "texts"),
    Column("pagerank", "real"),
    Column("topic_score", "real"),
    Column("media_type"),
    Column("fields", "json"),
    Column("duplicate_of", usual=False),
    Column("author", usual=False),
    Column("json_ld", "json", usual=False),
    Column("open_graph", "json", usual=False),
    Column("markdown", usual=False),
    Column("html", usual=False),
    Column("similar_to"),
)
LINK_FIELDS = (Column("source"), Column("target"), Column("nofollow", "boolean"))
# In the order in which they came, so that each column keeps its place.
CHANGE_FIELDS = (Column("op"), Column("cursor"), *DOCUMENT_FIELDS[:-1], Column("reason"), DOCUMENT_FIELDS[-1])
OF_A_CHUNK = (
    Column("id"),
    Column("document_id"),
    Column("url"),
    Column("headings", "texts"),
    Column("anchor"),
    Column("text"),
)
_NOT_BESIDE_A_CHUNK = ("id", "url", "text", "markdown", "html")
CHUNK_FIELDS = (*OF_A_CHUNK, *(replace(c, usual=False) for c in DOCUMENT_FIELDS if c.name not in _NOT_BESIDE_A_CHUNK))
CHUNK_CHANGE_FIELDS = (Column("op"), Column("cursor"), *CHUNK_FIELDS, Column("reason"))


def usual_names(known: Sequence[Column]) -> list[str]:
    return [column.name for column in known if column.usual]


def choose_columns(known: Sequence[Column], usual: Sequence[str], asked: Sequence[str] | None) -> tuple[Column, ...]:
    """`asked` holds lists of names, parted by commas. One that starts with + adds to the usual ones."""
    names = [name.strip() for given in asked or () for name in given.split(",") if name.strip()]
    if asked and not names:
        raise UsageError(f"--fields names no field: choose from {_choices(known)}")
    if not names or any(name.startswith("+") for name in names):
        names = [*usual, *(name.removeprefix("+") for name in names)]
    return tuple(_column(known, name) for name in dict.fromkeys(names))


def row_from(source: object, columns: Sequence[Column]) -> Row:
    return {column.name: column.read(source) for column in columns}


def row_of(document: object, duplicates: bool) -> Row:
    """The usual fields of a document."""
    return row_from(document, [c for c in DOCUMENT_FIELDS if c.usual or (duplicates and c.name == "duplicate_of")])


def _column(known: Sequence[Column], name: str) -> Column:
    attribute, dot, keys = name.partition(".")
    for column in known:
        if column.name == attribute and (not dot or (keys and column.kind == "json")):
            return replace(column, name=name)
    raise UsageError(f"unknown field {one_line(name, 80)!r}: choose from {_choices(known)}")


def _choices(known: Sequence[Column]) -> str:
    return ", ".join(f"{c.name}, {c.name}.KEY" if c.kind == "json" else c.name for c in known)


def _pick(value: Any, keys: str) -> Any:
    """A key may have dots of its own."""
    while isinstance(value, Mapping) and keys not in value and "." in keys:
        first, _, keys = keys.partition(".")
        value = value.get(first)
    return value.get(keys) if isinstance(value, Mapping) else None
