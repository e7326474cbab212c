"""The part of `Crawler` that searches."""

import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from longline.api.access import CorpusAccess
from longline.api.batch import BatchChoice, batch_names
from longline.state.connections import explained

if TYPE_CHECKING:
    from longline.query.search.hits import Hits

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
        offset: int = 0,
        fuzzy: bool = False,
        similar: bool = False,
    ) -> "Hits":
        """The best documents, as a list. The index first catches up with the corpus, and logs its progress."""
        from longline.query.search.searcher import Request, log_progress, search  # loads Tantivy

        request = Request(
            text=query,
            host=host,
            batches=batch_names(batch),
            language=language,
            limit=limit,
            offset=offset,
            fuzzy=fuzzy,
            similar=similar,
        )
        with explained():
            return search(self._open, request, log_progress(), log.warning)

    def rebuild_search_index(self) -> None:
        """Builds a new index and switches to it. Searches use the old one meanwhile."""
        from longline.query.search.searcher import log_progress, rebuild  # loads Tantivy

        with explained():
            rebuild(self._open(), log_progress(), log.warning)
