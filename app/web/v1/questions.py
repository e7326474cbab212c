"""Search, what became of URLs, and the state of the crawl."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field, WithJsonSchema

from longline.query.explain import Explanation
from longline.query.status.record import as_record
from longline.web import actions
from longline.web.limits import DEEPEST_HIT
from longline.web.parameters import UrlFilters
from longline.web.safe_responses import json_response
from longline.web.served_corpus import Corpus
from longline.web.v1 import shapes
from longline.web.v1.documents import OfUrl
from longline.web.v1.routing import api_router

router = api_router("corpus")


class SearchQuery(actions.SearchQuery):
    cursor: Annotated[int, Field(ge=0, le=DEEPEST_HIT), WithJsonSchema({"type": "string"})] | None = None


@router.get("/search", response_model=shapes.Hits)
def search(corpus: Corpus, query: Annotated[SearchQuery, Query()]) -> Response:
    """The best documents first."""
    query.offset = query.cursor or query.offset
    hits, notes = actions.search(corpus, query)
    following, totals = query.next_offset(hits), {"total": hits.total, "total_is_exact": hits.total_is_exact}
    page = {"items": [shapes.picked(hit, shapes.Hit) for hit in hits], "next": following and str(following)}
    return json_response(page | totals | {"suggestion": hits.suggestion, "notes": notes})


@router.get("/urls", response_model=shapes.Page[Explanation])
def urls(corpus: Corpus, query: Annotated[UrlFilters, Query()]) -> Response:
    """What became of each URL. A host's come together."""
    return json_response(actions.urls(corpus, query))


@router.get("/why", response_model=Explanation)
def why(corpus: Corpus, query: Annotated[OfUrl, Query()]) -> Response:
    """Why a URL is in its state. One that the corpus has never met has the state unknown."""
    return json_response(corpus.crawler().why(query.url))


@router.get("/status", response_model=shapes.Status)
def status(corpus: Corpus) -> Response:
    """How far the crawl has come, how fast it goes, and what holds it back."""
    return json_response(as_record(corpus.servers.where, corpus.sample()))


@router.get("/openapi.json", include_in_schema=False)
def schema(request: Request) -> Response:
    return json_response(request.app.openapi())
