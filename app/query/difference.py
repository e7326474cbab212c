"""What changed in a page's text between two times."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection

from longline.core.errors import LonglineError, UsageError
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import url_id
from longline.query.documents import Document
from longline.query.explain import explain, why_no_page
from longline.query.export.jsonl import json_text
from longline.query.filter_options import When, given_moment
from longline.query.history import MAX_REDIRECTS, Version, document_at, history_of
from longline.query.text_diff import Line, compare

MARKS = {"same": " ", "removed": "-", "added": "+", "skipped": "@@ "}
_LATEST = datetime.max.replace(tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Difference:
    """`old` and `new` are one version if the page has had only one text."""

    old: Document
    new: Document
    _lines: list[Line] = field(repr=False, compare=False)
    _ended_by: Version | None = field(default=None, repr=False, compare=False)

    @property
    def removed(self) -> list[str]:
        return [line.text for line in self._lines if line.kind == "removed"]

    @property
    def added(self) -> list[str]:
        return [line.text for line in self._lines if line.kind == "added"]

    @property
    def changed(self) -> bool:
        return bool(self._lines)

    def __str__(self) -> str:
        """The lines that differ, marked - and +, among some that do not."""
        return "\n".join(MARKS[line.kind] + line.text for line in self._lines)


def given_span(first: When | None, last: When | None) -> tuple[datetime | None, datetime | None]:
    """Each means the page as it was by the end of that day, minute or second."""
    start, end = given_moment(first, end=True), given_moment(last, end=True)
    if start and end and start > end:
        raise UsageError(f"the dates are the wrong way round: {first} is after {last}")
    return start, end


def difference(
    connection: Connection, storage: StorageLocation, typed: str, start: datetime | None, end: datetime | None
) -> Difference:
    """Without a `start`, the last change up to the `end`."""
    found = explain(connection, typed)
    versions = history_of(connection, storage, url_id(found.url))
    if not versions:
        raise LonglineError(f"no version is stored for {found.url}: {why_no_page(found)}")
    if start is None:
        return _last_change(connection, storage, found.url, versions, end or _LATEST)
    old = document_at(connection, storage, found.url, start)
    return _between(old, document_at(connection, storage, found.url, end or datetime.now(UTC)))


def _last_change(
    connection: Connection, storage: StorageLocation, url: str, versions: list[Version], end: datetime
) -> Difference:
    """A URL that has only ever redirected means the page that it leads to."""
    for _ in range(MAX_REDIRECTS):
        versions = [version for version in versions if version.fetched_at <= end]
        if not versions or not versions[-1].redirects_to or any(version.document for version in versions):
            break
        versions = history_of(connection, storage, url_id(versions[-1].redirects_to))
    texts = [version for version in versions if version.document]
    if not texts:  # this raises, with the cause
        page = document_at(connection, storage, url, min(end, datetime.now(UTC)))
        return _between(page, page)
    ended_by = None if versions[-1].document else versions[-1]
    for older, newer in zip(reversed(texts[:-1]), reversed(texts), strict=False):
        assert older.document and newer.document
        if (
            older.content_hash != newer.content_hash
            and (found := _between(older.document, newer.document, ended_by)).changed
        ):
            return found
    assert texts[0].document
    return Difference(old=texts[0].document, new=texts[0].document, _lines=[], _ended_by=ended_by)


def _between(old: Document, new: Document, ended_by: Version | None = None) -> Difference:
    return Difference(
        old=old, new=new, _lines=compare(_text_of(old), _text_of(new), whole=True).lines, _ended_by=ended_by
    )


def _text_of(document: Document) -> str:
    facts = [f"title: {document.title}"] * bool(document.title)
    facts += (f"fields.{name}: {json_text(value)}" for name, value in document.fields.items())
    return "\n".join([*facts, document.text])
