"""What the API and the console both do, in the words of the Python API."""

from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from longline.api import Batch
from longline.content.seeds.seed_line import SeedLine
from longline.core.errors import UsageError
from longline.query.document_choice import DocumentChoice
from longline.query.document_list import page_of_documents
from longline.query.documents import Document
from longline.query.explain import Explanation
from longline.query.filter_options import given_filters
from longline.query.overview import describe_batch, list_batches
from longline.query.paging import Page
from longline.query.progress import overview
from longline.query.search import searcher
from longline.query.search.hits import Hits
from longline.query.search.indexer import Indexer
from longline.query.search.search_query import read_query
from longline.query.url_list import page_of_urls
from longline.runtime.removal.batch_deletion import DeleteReport
from longline.runtime.reprocess import ReprocessReport
from longline.state.batches import all_names
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule
from longline.web.batch_form import BatchForm, require_reachable_hooks
from longline.web.limits import DEEPEST_HIT, MOST_HITS, MOST_SEEDS, PATIENCE_SECONDS
from longline.web.parameters import BatchNames, DocumentFilters, Hosts, Languages, Parameters, Text, UrlFilters
from longline.web.refusals import LATER, Refusal, blaming
from longline.web.served_corpus import ServedCorpus


class SearchQuery(Parameters):
    q: Text
    batch: BatchNames = []
    host: Hosts = []
    language: Languages = []
    fuzzy: bool = False
    similar: Annotated[bool, Field(description="Also give pages that are similar to a better hit.")] = False
    limit: Annotated[int, Field(ge=1, le=MOST_HITS)] = 10
    offset: Annotated[int, Field(ge=0, le=DEEPEST_HIT)] = 0

    def next_offset(self, hits: Hits) -> int | None:
        following = self.offset + self.limit
        return following if hits and following < hits.total and following <= DEEPEST_HIT else None


def checked_seeds(lines: Iterable[SeedLine]) -> list[SeedLine]:
    seeds = list(islice(lines, MOST_SEEDS + 1))
    if len(seeds) > MOST_SEEDS:
        raise UsageError(f"more than the limit of {MOST_SEEDS:,} seeds: add the rest to the same batch in parts")
    if not any(seed.url for seed in seeds):
        raise UsageError(f"no usable seed: {seeds[0].text!r}: {seeds[0].error}" if seeds else "no seeds were given")
    return seeds


def enqueue(corpus: ServedCorpus, seeds: list[SeedLine], form: BatchForm) -> Batch:
    require_reachable_hooks(form, corpus.servers.settings())
    lines: Any = seeds
    try:
        return corpus.crawler().enqueue(lines, **form.given("urls"))
    except UsageError as error:  # each value has passed by itself, so this is of the batch that exists, or the machine
        fields = [key for key in ("render", "extractor") if getattr(form, key) and not str(error).startswith("batch ")]
        raise Refusal.of_fields({fields[0] if fields else "name": str(error)}, 422 if fields else 409) from None


def described(corpus: ServedCorpus, batch: Batch) -> dict[str, Any]:
    with corpus.servers.engine.connect() as connection:
        return _with_done(describe_batch(connection, batch._id, quickly=True))


def batches(
    corpus: ServedCorpus, cursor: int | None, limit: int, *, newest_first: bool = False
) -> Page[dict[str, Any]]:
    step = -1 if newest_first else 1
    with corpus.servers.engine.connect() as connection:
        ids = [one for one in list(all_names(connection))[::step] if cursor is None or (one - cursor) * step > 0]
        listed = list_batches(connection, overview(connection).batches, ids[:limit])[::step]
    return Page(list(map(_with_done, listed)), str(ids[limit - 1]) if ids[limit:] else None)


def _with_done(batch: dict[str, Any]) -> dict[str, Any]:
    return {"name": batch["name"], "done": not batch["progress"]["busy"]} | batch


def delete(corpus: ServedCorpus, batch: Batch, *, dry_run: bool, seconds: float) -> DeleteReport | None:
    return corpus.jobs.run(("delete", batch._id, dry_run), lambda: batch.delete(dry_run=dry_run), seconds)


def reprocess(
    corpus: ServedCorpus, batch: list[str], host: list[str], *, dry_run: bool, seconds: float
) -> ReprocessReport | None:
    def work() -> ReprocessReport:
        with corpus.crawler() as crawler:
            return crawler.reprocess(batch=batch or None, host=host or None, dry_run=dry_run)

    corpus.batch_ids(batch)
    # A job that began before the rules last changed will not do.
    rules = corpus.servers.settings.refresh().controls.revision
    return corpus.jobs.run(("reprocess", tuple(batch), tuple(host), dry_run, rules), work, seconds)


def documents(corpus: ServedCorpus, query: DocumentFilters, cursor: str | None, limit: int) -> Page[Document]:
    choice = DocumentChoice(query.filters.of_batches(corpus.batch_ids(query.batch)), query.duplicates)
    storage = corpus.servers.settings().storage
    with corpus.servers.engine.connect() as connection:
        return page_of_documents(connection, storage, choice, cursor, limit)


def urls(corpus: ServedCorpus, query: UrlFilters) -> Page[Explanation]:
    filters = given_filters({"host": query.host or None}).of_batches(corpus.batch_ids(query.batch))
    settings = corpus.servers.settings()
    with corpus.servers.engine.connect() as connection:
        return page_of_urls(connection, settings, filters, query.state, query.reason, query.cursor, query.limit)


def search(corpus: ServedCorpus, query: SearchQuery) -> tuple[Hits, list[str]]:
    """With what the index lacks, in words."""
    servers, notes = corpus.servers, list[str]()
    with blaming("q"):
        read_query(query.q)
    corpus.batch_ids(query.batch)

    def catch_up() -> bool:
        with closing(Indexer(servers.engine, servers.settings(), warn=lambda _: None).open_for_search()):
            return True

    if not corpus.jobs.run("search index", catch_up, PATIENCE_SECONDS):
        raise Refusal(503, "the search index is catching up with the corpus: try again in a while", headers=LATER)
    options: dict[str, Any] = {
        "host": query.host or None,
        "batches": query.batch or None,
        "language": query.language or None,
    }
    request = searcher.Request(
        text=query.q, **options, **query.model_dump(include={"limit", "offset", "fuzzy", "similar"})
    )
    return searcher.search(lambda: servers, request, lambda *_: None, notes.append), notes


def pause_host(corpus: ServedCorpus, pattern: str, paused: bool) -> None:
    transact(corpus.servers.engine, lambda db: change_rule(db, pattern, paused=paused))
