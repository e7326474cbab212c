"""Batches, their runs and failures, and what can be done to them."""

from typing import Annotated, Literal

from fastapi import Query, Request, Response

from longline.core.units import byte_size, count_of
from longline.query.progress import Progress
from longline.query.report.live_charts import pages_over_time
from longline.query.report.report_page import states_of
from longline.query.seed_results import first_seeds
from longline.web import actions
from longline.web.console.rendering import batch_link, go_to, page
from longline.web.console.routing import Typed, console_router
from longline.web.console.watching import crawl_now
from longline.web.limits import PATIENCE_SECONDS
from longline.web.parameters import Parameters, Text
from longline.web.served_corpus import Corpus

router = console_router()

_LISTED = 50
_SEEDS_SHOWN = 10
_MOST_SORTED = 500_000  # URLs, any of which may be a seed
_MOST_REHEARSED = 20_000  # URLs; for more, counting what would be erased takes too long for a page


class Listing(Parameters):
    cursor: int | None = None


class OfBatch(Parameters):
    batch: Text


class Action(Parameters):
    action: Literal["pause", "resume", "cancel", "retry", "recrawl"]


@router.get("/batches")
def batches(corpus: Corpus, request: Request, query: Annotated[Listing, Query()]) -> Response:
    return page(request, "batches", batches=actions.batches(corpus, query.cursor, _LISTED, newest_first=True))


@router.get("/failures")
def failures(corpus: Corpus, request: Request, query: Annotated[Listing, Query()]) -> Response:
    listed = actions.batches(corpus, query.cursor, 10 * _LISTED, newest_first=True)
    return page(request, "failures", batches=listed, **crawl_now(corpus))


@router.get("/batches/{name:path}")
def batch(corpus: Corpus, request: Request, name: Text) -> Response:
    own = corpus.batch(name)
    described = actions.described(corpus, own)
    progress = Progress(**described["progress"])
    with corpus.servers.engine.connect() as connection:
        chart = pages_over_time(connection, [own._id])
        seeds = first_seeds(connection, own._id, _SEEDS_SHOWN) if _size(progress) <= _MOST_SORTED else []
    return page(request, "batch", batch=described, progress=progress, chart=chart, seeds=seeds, **crawl_now(corpus))


@router.post("/batches/{name:path}")
def act(corpus: Corpus, name: Text, typed: Typed) -> Response:
    action = Action.model_validate(typed).action
    due = getattr(corpus.batch(name), action)()
    said = {
        "pause": "Paused. Nothing is fetched for it until you resume it.",
        "resume": "Resumed.",
        "cancel": "Cancelled. What is stored stays, and you can resume it.",
        "retry": f"Trying {count_of(due, 'URL')} again." if due else "There is nothing to try again.",
        "recrawl": f"Fetching {count_of(due, 'page')} again." if due else "It has no pages to fetch again.",
    }
    return go_to(batch_link(name), said[action])


@router.get("/delete")
def confirm_deletion(corpus: Corpus, request: Request, query: Annotated[OfBatch, Query()]) -> Response:
    own = corpus.batch(query.batch, "batch")
    progress = Progress(**actions.described(corpus, own)["progress"])
    is_small = _size(progress) <= _MOST_REHEARSED
    forecast = actions.delete(corpus, own, dry_run=True, seconds=2) if is_small else None
    return page(request, "delete", name=own.name, stored=progress.stored, forecast=forecast)


@router.post("/delete")
def delete(corpus: Corpus, typed: Typed) -> Response:
    own = corpus.batch(OfBatch.model_validate(typed).batch, "batch")
    if (report := actions.delete(corpus, own, dry_run=False, seconds=PATIENCE_SECONDS)) is None:
        return go_to("/batches", f"Deleting {own.name} takes a while. It leaves this list when that is done.")
    erased = f"{count_of(report.pages, 'page')} ({byte_size(report.bytes_freed)})"
    return go_to("/batches", f"Deleted {own.name}, and erased {erased}.")


def _size(progress: Progress) -> int:
    return sum(share.count for share in states_of(progress))
