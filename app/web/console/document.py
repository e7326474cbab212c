"""A document's pages: its text, its fate and its versions, a diff between two, and its downloads."""

from typing import Annotated, Any, Literal

from fastapi import Query, Request, Response

from longline.core.errors import NotFound
from longline.query.block_verdicts import can_explain
from longline.query.documents import Document
from longline.query.text_diff import compare
from longline.web.console.markdown_view import MOST_SHOWN, as_safe_html
from longline.web.console.rendering import page
from longline.web.console.routing import console_router, queried
from longline.web.parameters import Moment, Parameters, Url
from longline.web.refusals import Refusal
from longline.web.safe_responses import attachment
from longline.web.served_corpus import Corpus, ServedCorpus

router = console_router()

_VERSIONS_SHOWN = 100
_ENDINGS = {"markdown": "md", "text": "txt", "body": "bin"}


class OfDocument(Parameters):
    url: Url
    at: Moment | None = None


class TwoVersions(Parameters):
    url: Url
    old: Moment
    new: Moment


class Part(OfDocument):
    part: Literal["markdown", "text", "body"]


@router.get("/document")
def document(corpus: Corpus, request: Request) -> Response:
    try:
        query = queried(request, OfDocument)
    except Refusal as refusal:
        return page(request, "look_up", refusal, typed=dict(request.query_params))
    crawler = corpus.crawler()
    why, versions = crawler.why(query.url), crawler.history(query.url)
    found = crawler.document(query.url, at=query.at)
    markdown = found.markdown if found else ""
    text: dict[str, Any] = {
        "html": as_safe_html(markdown),
        "markdown": markdown[:MOST_SHOWN],
        "is_cut": len(markdown) > MOST_SHOWN,
    }
    shown = versions[::-1][:_VERSIONS_SHOWN]
    return page(
        request,
        "document",
        document=found,
        why=why,
        versions=shown,
        older=len(versions) - len(shown),
        at=query.at,
        can_explain=can_explain,
        **text,
    )


@router.get("/document/diff")
def diff(corpus: Corpus, request: Request, query: Annotated[TwoVersions, Query()]) -> Response:
    both = (stored(corpus, query.url, at) for at in (query.old, query.new))
    old, new = sorted(both, key=lambda one: one.fetched_at)
    return page(request, "diff", old=old, new=new, diff=compare(_compared(old), _compared(new)))


@router.get("/document/download")
def download(corpus: Corpus, query: Annotated[Part, Query()]) -> Response:
    """Whatever it holds, a browser only saves it."""
    found = stored(corpus, query.url, query.at)
    ending = "html" if query.part == "body" and found.media_type == "text/html" else _ENDINGS[query.part]
    return Response(getattr(found, query.part), 200, attachment(f"{found.id}.{ending}"), "application/octet-stream")


def stored(corpus: ServedCorpus, url: str, at: str | None = None) -> Document:
    if (found := corpus.crawler().document(url, at=at)) is None:
        raise NotFound(f"no document is stored for {url}{f' at {at}' if at else ''}")
    return found


def _compared(document: Document) -> str:
    fields = (f"{name}: {value}" for name, value in {"title": document.title, **document.fields}.items())
    return "\n".join([*fields, document.markdown])
