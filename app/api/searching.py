"""The part of `Crawler` that searches."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from longline.api.access import CorpusAccess
from longline.api.batch import BatchChoice, batch_names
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
        batch: BatchChoice = None,
        language: Iterable[str] | str | None = None,
        limit: int = 10,
    ) -> list["Hit"]:
        """The documents that match best. The index first catches up with the corpus, and logs its progress."""
        from longline.query.search.searcher import log_progress, search  # loads NumPy

        names = batch_names(batch)
        with explained():
            return list(search(self._open, query, host, names, language, limit, log_progress(), log.warning))
