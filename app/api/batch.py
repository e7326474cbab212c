"""A batch, as the Python API shows it."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Unpack

from longline.api.access import CorpusAccess
from longline.core.errors import UsageError
from longline.query.document_choice import DocumentChoice
from longline.query.documents import Document
from longline.query.filter_options import FilterOptions, given_filters
from longline.query.progress import Progress, batch_progress
from longline.query.seed_results import Seed, seeds_of
from longline.state.batches import cancel_batch
from longline.state.connections import explained
from longline.state.db.engine import transact


class Batch:
    """Seeds with their scope and limits. `Crawler.enqueue` and `Crawler.batch` give one."""

    def __init__(self, crawler: CorpusAccess, batch_id: int, name: str) -> None:
        self.name = name
        self._crawler = crawler
        self._id = batch_id

    def wait(self, timeout: float | None = None) -> bool:
        """True once no page is left that is due within a minute; False after `timeout` seconds.

        On a data folder this runs the workers. On servers given by URL they run elsewhere.
        """
        if timeout is not None and not isinstance(timeout, int | float):
            raise UsageError(f"timeout must be a number of seconds, not {timeout!r}")
        return self._crawler._work(self._id, time.monotonic() + (math.inf if timeout is None else timeout))

    def progress(self) -> Progress:
        with self._crawler._reading() as connection:
            return batch_progress(connection, self._id)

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
            transact(self._crawler._open().engine, lambda db: cancel_batch(db, self._id))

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
