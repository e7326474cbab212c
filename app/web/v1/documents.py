"""Documents, their versions and changes, and exports."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Query, Response
from msgspec import Raw
from pydantic import Field

from longline.query import paging
from longline.query.changes import Changes
from longline.query.damage import Damage
from longline.query.document_filters import NO_FILTERS
from longline.query.documents import read_present
from longline.query.export.columns import CHANGE_FIELDS, DOCUMENT_FIELDS, Column, choose_columns, row_from, usual_names
from longline.query.export.exporter import change_rows
from longline.query.export.jsonl import json_line
from longline.web import actions
from longline.web.batch_form import PageSettings
from longline.web.downloads import MEDIA_TYPES, ExportQuery, download
from longline.web.limits import PAGE_BYTES
from longline.web.parameters import (
    Age,
    BatchNames,
    DocumentFilters,
    IdCursor,
    Limit,
    Moment,
    Parameters,
    Text,
    Url,
    field_names,
)
from longline.web.refusals import Refusal, blaming
from longline.web.safe_responses import json_response
from longline.web.served_corpus import Corpus, ServedCorpus
from longline.web.v1 import shapes
from longline.web.v1.routing import api_router

router = api_router("documents")

Fields = Annotated[list[Text], Field(description="Names, with commas; +markdown adds to the usual ones.")]
_OF_ONE = [*usual_names(DOCUMENT_FIELDS), "duplicate_of", "markdown"]


class DocumentsQuery(DocumentFilters):
    fields: Fields = []
    cursor: IdCursor | None = None
    limit: Limit = 100


class OfUrl(Parameters):
    url: Url


class DocumentQuery(OfUrl):
    at: Moment | None = None
    fields: Fields = []


class ChangesQuery(Parameters):
    since: Annotated[Text, Field(description="A cursor; 0 is the beginning.")] = "0"
    cursor: Annotated[Text | None, Field(description="The same as since, and in its place.")] = None
    batch: BatchNames = []
    fields: Fields = []
    limit: Limit = 100


class FetchOrder(PageSettings):  # type: ignore[misc]
    """A URL, with the settings that a batch can have."""

    url: Url
    max_age: Age | None = None
    fields: Fields = []


@router.get("/documents", response_model=shapes.DocumentPage)
def documents(corpus: Corpus, query: Annotated[DocumentsQuery, Query()]) -> Response:
    """The live documents. A host's come together."""
    usual = usual_names(DOCUMENT_FIELDS) + ["duplicate_of"] * query.duplicates
    row = partial(row_from, columns=_columns(DOCUMENT_FIELDS, usual, query.fields))
    page, notes = actions.documents(corpus, query, query.cursor, query.limit), list[str]()
    damage = Damage(corpus.servers.engine, corpus.servers.settings().storage, notes.append)
    rows, following = _Rows(), page.next
    for document in page.items:
        with damage.of_page(document.url):
            rows.add(filter(None, [read_present(document, row)]))
        if rows.are_full and document is not page.items[-1]:
            following = document._stored.url_id
            break
    return json_response({"items": rows.items, "next": following, "notes": notes})


@router.get("/document", response_model=shapes.Document)
def document(corpus: Corpus, query: Annotated[DocumentQuery, Query()]) -> Response:
    """A page as it is, or as it was at a time. It has its Markdown."""
    columns = _columns(DOCUMENT_FIELDS, _OF_ONE, query.fields)
    if (found := corpus.crawler().document(query.url, at=query.at)) is None:
        cause = "no document was stored for it at that time" if query.at else "no document is stored for it"
        raise Refusal.of_fields({"url": f"{cause}: /why and /history say more"}, 404)
    return json_response(row_from(found, columns))


@router.get("/history", response_model=shapes.Page[shapes.Version])
def history(corpus: Corpus, query: Annotated[OfUrl, Query()]) -> Response:
    """The versions of a page that are kept, oldest first. Give one's fetched_at to /document as `at`."""
    versions = corpus.crawler().history(query.url)
    return json_response({"items": [shapes.picked(version, shapes.Version) for version in versions], "next": None})


@router.get("/changes", response_model=shapes.ChangePage)
def changes(corpus: Corpus, query: Annotated[ChangesQuery, Query()]) -> Response:
    """What was added, changed and removed since a cursor."""
    always = choose_columns(CHANGE_FIELDS, ["op", "cursor", "id"], None)
    columns = tuple(dict.fromkeys((*always, *_columns(CHANGE_FIELDS, usual_names(CHANGE_FIELDS), query.fields))))
    servers, filters = corpus.servers, NO_FILTERS.of_batches(corpus.batch_ids(query.batch))
    storage = servers.settings().storage
    with blaming("cursor" if query.cursor else "since"):
        feed = Changes(servers.engine, storage, query.cursor or query.since, filters=filters, seconds=paging.SECONDS)
    rows = _Rows()
    rows.add(islice(change_rows(feed, columns, feed._damage), query.limit))
    cursor = feed.cursor
    goes_on = next(feed, None) or feed.stopped_early
    return json_response({"items": rows.items, "next": cursor if goes_on else None, "cursor": cursor})


@router.post("/fetch", response_model=shapes.Document)
async def fetch(corpus: Corpus, order: FetchOrder) -> Response:
    """Fetches and stores one page now, ahead of all batches. If it gives no document, the error has the reason."""
    # It may wait long for its host, so it takes none of the usual threads.
    return await to_thread.run_sync(_fetch, corpus, order, limiter=corpus.fetches)


@router.get(
    "/export", response_class=Response, responses={200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}}}
)
async def export(corpus: Corpus, query: Annotated[ExportQuery, Query()]) -> Response:
    """Streams what `longline export` writes. If it fails on the way, the connection breaks off."""
    return await download(corpus, query)


def _fetch(corpus: ServedCorpus, order: FetchOrder) -> Response:
    columns = _columns(DOCUMENT_FIELDS, _OF_ONE, order.fields)
    with corpus.crawler() as crawler:
        return json_response(row_from(crawler.fetch(**order.given("fields")), columns))


def _columns(known: Sequence[Column], usual: Sequence[str], asked: list[str]) -> tuple[Column, ...]:
    with blaming("fields"):
        return choose_columns(known, usual, field_names(asked))


class _Rows:
    """As JSON, until they fill a page."""

    def __init__(self) -> None:
        self.items: list[Raw] = []
        self._size = 0

    @property
    def are_full(self) -> bool:
        return self._size > PAGE_BYTES

    def add(self, rows: Iterable[dict[str, Any]]) -> None:
        for row in rows:
            self.items.append(Raw(json_line(row)[:-1]))
            self._size += len(self.items[-1])
            if self.are_full:
                return
