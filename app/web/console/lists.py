"""Search, the lists of documents and URLs, and downloads."""

from collections.abc import Iterator
from typing import Any

from fastapi import Request, Response
from fastapi.concurrency import run_in_threadpool

from longline.query.search.hits import Hit
from longline.query.url_list import STATES
from longline.web import actions
from longline.web.console.rendering import page
from longline.web.console.routing import console_router, queried
from longline.web.downloads import ExportQuery, download
from longline.web.parameters import DocumentFilters, IdCursor, UrlFilters
from longline.web.refusals import Refusal, refusal_of
from longline.web.served_corpus import Corpus, ServedCorpus

router = console_router()

_LISTED = 50
_BATCHES_OFFERED = 500


class DocumentsQuery(DocumentFilters):
    cursor: IdCursor | None = None


@router.get("/search")
def search(corpus: Corpus, request: Request) -> Response:
    shown = _form(corpus, request)
    if not request.query_params.get("q", "").strip():
        return page(request, "search", hits=None, **shown)
    try:
        query = queried(request, actions.SearchQuery)
        hits, notes = actions.search(corpus, query)
    except Refusal as refusal:
        return page(request, "search", refusal, hits=None, **shown)
    return page(request, "search", hits=hits, notes=notes, query=query, marked=_marked, **shown)


@router.get("/documents")
def documents(corpus: Corpus, request: Request) -> Response:
    try:
        query = queried(request, DocumentsQuery)
        found = actions.documents(corpus, query, query.cursor, _LISTED)
    except Refusal as refusal:
        return page(request, "documents", refusal, found=None, **_form(corpus, request))
    return page(request, "documents", found=found, **_form(corpus, request))


@router.get("/urls")
def urls(corpus: Corpus, request: Request) -> Response:
    try:
        found = actions.urls(corpus, queried(request, UrlFilters).model_copy(update={"limit": _LISTED}))
    except Refusal as refusal:
        return page(request, "urls", refusal, found=None, states=STATES, **_form(corpus, request))
    return page(request, "urls", found=found, states=STATES, **_form(corpus, request))


@router.get("/downloads")
def downloads(corpus: Corpus, request: Request) -> Response:
    return page(request, "downloads", **_form(corpus, request))


@router.get("/download")
async def export(corpus: Corpus, request: Request) -> Response:
    try:
        return await download(corpus, queried(request, ExportQuery))
    except Exception as error:
        shown = await run_in_threadpool(_form, corpus, request)
        return page(request, "downloads", refusal_of(error), **shown)


def _form(corpus: ServedCorpus, request: Request) -> dict[str, Any]:
    """What was typed into a form of filters, and the batches to choose from."""
    typed = {name: value for name, value in request.query_params.items() if name not in ("cursor", "offset")}
    names = [batch.name for batch in corpus.crawler().batches()[::-1][:_BATCHES_OFFERED]]
    return {"typed": typed, "batch_names": list(dict.fromkeys(filter(None, [*names, typed.get("batch")])))}


def _marked(hit: Hit) -> Iterator[tuple[str, bool]]:
    """Its snippet in parts, each with whether it matches."""
    done = 0
    for start, end in hit.highlights:
        yield from [(hit.snippet[done:start], False), (hit.snippet[start:end], True)]
        done = end
    yield hit.snippet[done:], False
