"""The part of `Crawler` that searches."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from longline.api.access import CorpusAccess
from longline.api.batch import Batch
from longline.state.connections import explained

if TYPE_CHECKING:
    from longline.query.search.hits import Hit

log = logging.getLogger("longline")


class Searching(CorpusAccess):
    def search(
        self,
        query: str,
        *,
        host: Iterable[str] | str | None = None,
        batch: Batch | str | None = None,
        language: Iterable[str] | str | None = None,
        limit: int = 10,
    ) -> list["Hit"]:
        """The documents that match best. The index first catches up with the corpus, and logs its progress."""
        from longline.query.search.searcher import log_progress, search  # loads NumPy

        name = batch.name if isinstance(batch, Batch) else batch
        with explained():
            return list(search(self._open, query, host, name, language, limit, log_progress(), log.warning))
