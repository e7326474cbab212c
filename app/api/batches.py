"""The part of `Crawler` that finds batches."""

from longline.api.access import CorpusAccess
from longline.api.batch import Batch, BatchChoice, batch_names
from longline.query.progress import Progress, corpus_progress
from longline.state.batches import all_names, find_batch, find_batches


class Batches(CorpusAccess):
    def batch(self, name: str) -> Batch:
        with self._reading() as connection:
            return Batch(self, find_batch(connection, name), name)

    def batches(self) -> list[Batch]:
        """The oldest first."""
        with self._reading() as connection:
            return [Batch(self, batch, name) for batch, name in all_names(connection).items()]

    def progress(self) -> Progress:
        with self._reading() as connection:
            return corpus_progress(connection)

    def _batch_ids(self, given: BatchChoice) -> list[int] | None:
        if (names := batch_names(given)) is None:
            return None
        with self._reading() as connection:
            return find_batches(connection, names)
