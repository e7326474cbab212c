"""A batch, as the Python API shows it."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, Unpack

from longline.api.access import CorpusAccess
from longline.core.errors import UsageError
from longline.core.runs import Run, RunKind
from longline.pipeline.frontier import requeue
from longline.query.changes import Changes
from longline.query.document_choice import DocumentChoice
from longline.query.documents import Document
from longline.query.explain import Explanation
from longline.query.filter_options import FilterOptions, given_filters
from longline.query.overview import describe_batch, webhook_secret
from longline.query.progress import Progress, batch_progress
from longline.query.seed_results import Seed, seeds_of
from longline.query.url_list import Names
from longline.runtime.removal.batch_deletion import DeleteReport, delete_batch
from longline.state import batches, runs
from longline.state.connections import explained
from longline.state.db.engine import transact


class Batch:
    """Seeds with their scope and limits. `Crawler.enqueue` and `Crawler.batch` give one."""

    def __init__(self, crawler: CorpusAccess, batch_id: int, name: str) -> None:
        self.name = name
        self._crawler = crawler
        self._id = batch_id

    def wait(self, timeout: float | None = None) -> bool:
        """True once it is done, which is when no page is due within a minute; False after `timeout` seconds.

        On a data folder this runs the workers. On servers given by URL they run elsewhere.
        """
        if timeout is not None and not isinstance(timeout, int | float):
            raise UsageError(f"timeout must be a number of seconds, not {timeout!r}")
        return self._crawler._work(self._id, time.monotonic() + (math.inf if timeout is None else timeout))

    def progress(self) -> Progress:
        with self._crawler._reading() as connection:
            return batch_progress(connection, self._id)

    def runs(self) -> list[Run]:
        """Each enqueue, recrawl and retry, oldest first. The last may be under way."""
        with self._crawler._reading() as connection:
            return runs.of_batch(connection, self._id)

    def describe(self) -> dict[str, Any]:
        """What `longline batches show --json` gives: its state, options, settings, receivers and runs."""
        with self._crawler._reading() as connection:
            return describe_batch(connection, self._id)

    @property
    def webhook_secret(self) -> str | None:
        """By which its receivers can check what they get."""
        with self._crawler._reading() as connection:
            return webhook_secret(connection, self._id)

    def urls(self, *, host: Names = None, state: Names = None, reason: Names = None) -> Iterator[Explanation]:
        """What became of each of its URLs, streamed."""
        return self._crawler._urls(given_filters({"host": host}).of_batches([self._id]), state, reason)

    def changes(self, since: str | int = 0) -> Changes:
        """How its documents have changed since a cursor, streamed. 0 is the beginning."""
        return self._crawler._changes(since, [self._id])

    def seeds(self) -> Iterator[Seed]:
        """What became of each seed, in the order given."""
        with explained():
            yield from seeds_of(self._crawler._open().engine, self._id)

    def documents(
        self, *, duplicates: bool = False, distinct: bool = False, **filters: Unpack[FilterOptions]
    ) -> Iterator[Document]:
        """The batch's documents, streamed, whichever batch fetched them. `distinct` leaves out similar pages."""
        return self._crawler._documents(
            DocumentChoice(given_filters(filters).of_batches([self._id]), duplicates, distinct)
        )

    def cancel(self) -> None:
        """No more of its URLs are handed out. Enqueueing it again resumes it."""
        with explained():
            transact(self._crawler._open().engine, lambda db: batches.cancel_batch(db, self._id))

    def pause(self) -> None:
        """Nothing is fetched for it, recrawls included, until `resume`."""
        with explained():
            transact(self._crawler._open().engine, lambda db: batches.pause(db, self._id))

    def resume(self) -> None:
        """After `pause` or `cancel`."""
        with explained():
            transact(self._crawler._open().engine, lambda db: batches.go_on(db, self._id))

    def retry(self) -> int:
        """Begins a run of the URLs that failed or wait for a parked host, and says how many are due."""
        with explained():
            servers = self._crawler._open()
            return requeue.retry(servers.engine, self._id, servers.settings())

    def recrawl(self) -> int:
        """Begins a run of all its pages, and says how many they are."""
        with explained():
            engine = self._crawler._open().engine
            return transact(engine, lambda db: requeue.recrawl(db, [self._id], None, run=RunKind.RECRAWL))

    def delete(self, *, dry_run: bool = False) -> DeleteReport:
        """Erases it, and the pages that no other batch holds. They may be fetched again."""
        with explained():
            servers = self._crawler._open()
            self._crawler._cache.clear()
            return delete_batch(servers.engine, servers.settings(), self._id, dry_run=dry_run)

    def __repr__(self) -> str:
        return f"<Batch {self.name!r}>"


BatchChoice = Iterable[Batch | str] | Batch | str | None


def batch_names(given: BatchChoice) -> list[str] | None:
    if given is None:
        return None
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for item in items:
        if not isinstance(item, Batch | str):
            raise UsageError(f"a batch must be given as a Batch or by its name, not as {type(item).__name__}")
    return [item.name if isinstance(item, Batch) else item for item in items]
