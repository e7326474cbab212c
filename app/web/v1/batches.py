"""Starting, watching and managing batches."""

from itertools import islice
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Response
from pydantic import Field, WithJsonSchema

from longline.content.seeds.seed_arguments import given_seeds
from longline.runtime.removal.batch_deletion import DeleteReport
from longline.web import actions
from longline.web.batch_form import BatchForm
from longline.web.limits import MOST_SEEDS, PATIENCE_SECONDS
from longline.web.parameters import Limit, Parameters, Text
from longline.web.refusals import blaming
from longline.web.safe_responses import json_response
from longline.web.served_corpus import Corpus
from longline.web.v1 import shapes
from longline.web.v1.routing import PREFIX, api_router

router = api_router("batches")

GOES_ON: dict[int | str, dict[str, Any]] = {
    202: {"model": shapes.Accepted, "description": "It takes longer, and goes on."}
}
_BATCH = "/batches/{name:path}"  # a name may hold slashes
_BAD_SEEDS_SHOWN = 100


class NewBatch(BatchForm):
    """Seeds, with the options of `Crawler.enqueue` and the settings that a batch can have."""

    urls: Annotated[list[str], Field(min_length=1, max_length=MOST_SEEDS, examples=[["https://example.org/"]])]


class BatchesQuery(Parameters):
    cursor: Annotated[int, WithJsonSchema({"type": "string"})] | None = None
    limit: Limit = 100


class Rehearsal(Parameters):
    dry_run: Annotated[bool, Field(description="Only say what would be erased.")] = False


@router.post("/batches", status_code=201, response_model=shapes.EnqueuedBatch)
def enqueue(corpus: Corpus, order: NewBatch) -> Response:
    """Adds a batch, or resumes the one with this name or with these seeds, scope and filters."""
    with blaming("urls"):
        seeds = actions.checked_seeds(given_seeds(order.urls))
    batch = actions.enqueue(corpus, seeds, order)
    bad = islice((shapes.picked(seed, shapes.BadSeed) for seed in seeds if seed.error), _BAD_SEEDS_SHOWN)
    location = {"Location": f"{PREFIX}/batches/{quote(batch.name, safe='')}"}
    return json_response(actions.described(corpus, batch) | {"bad_seeds": list(bad)}, 201, location)


@router.get("/batches", response_model=shapes.Page[shapes.BatchSummary])
def batches(corpus: Corpus, query: Annotated[BatchesQuery, Query()]) -> Response:
    """The oldest first."""
    return json_response(actions.batches(corpus, query.cursor, query.limit))


@router.post(f"{_BATCH}/pause", response_model=shapes.Batch)
def pause(corpus: Corpus, name: Text) -> Response:
    """Nothing is fetched for it, recrawls included, until it is resumed."""
    (batch := corpus.batch(name)).pause()
    return json_response(actions.described(corpus, batch))


@router.post(f"{_BATCH}/resume", response_model=shapes.Batch)
def resume(corpus: Corpus, name: Text) -> Response:
    """After pausing or cancelling."""
    (batch := corpus.batch(name)).resume()
    return json_response(actions.described(corpus, batch))


@router.post(f"{_BATCH}/cancel", response_model=shapes.Batch)
def cancel(corpus: Corpus, name: Text) -> Response:
    """Ends its run, and hands out no more of its URLs. What is stored stays."""
    (batch := corpus.batch(name)).cancel()
    return json_response(actions.described(corpus, batch))


@router.post(f"{_BATCH}/retry", response_model=shapes.RequeuedBatch)
def retry(corpus: Corpus, name: Text) -> Response:
    """Begins a run of the URLs that failed or wait for a parked host."""
    due = (batch := corpus.batch(name)).retry()
    return json_response(actions.described(corpus, batch) | {"due": due})


@router.post(f"{_BATCH}/recrawl", response_model=shapes.RequeuedBatch)
def recrawl(corpus: Corpus, name: Text) -> Response:
    """Begins a run of all its pages."""
    due = (batch := corpus.batch(name)).recrawl()
    return json_response(actions.described(corpus, batch) | {"due": due})


@router.get(_BATCH, response_model=shapes.Batch)
def batch(corpus: Corpus, name: Text) -> Response:
    """Whether it is done, and its counts, runs, options and settings."""
    return json_response(actions.described(corpus, corpus.batch(name)))


@router.delete(_BATCH, response_model=DeleteReport, responses=GOES_ON)
def delete(corpus: Corpus, name: Text, query: Annotated[Rehearsal, Query()]) -> Response:
    """Erases it, and the pages that no other batch holds."""
    report = actions.delete(corpus, corpus.batch(name), dry_run=query.dry_run, seconds=PATIENCE_SECONDS)
    if report is None:
        sequel = "ask again for the count" if query.dry_run else "the batch gives 404 once it is deleted"
        return json_response({"message": f"It goes on: {sequel}."}, 202)
    return json_response(report)
