"""The part of `Crawler` that reads pages: their documents, versions and changes."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from longline.api.batch import BatchChoice
from longline.api.batches import Batches
from longline.core.errors import LonglineError
from longline.core.moments import moment_of
from longline.core.settings.batch_settings import reading_flags
from longline.core.urls.keys import url_id
from longline.query.changes import Changes
from longline.query.difference import Difference, difference, given_span
from longline.query.document_choice import DocumentChoice
from longline.query.documents import Document, find_document, with_cache
from longline.query.explain import Explanation, explain
from longline.query.filter_options import FilterOptions, When, given_filters
from longline.query.history import Version, history_of, version_at
from longline.query.url_list import Names
from longline.query.url_lookup import known_url
from longline.state.connections import explained

if TYPE_CHECKING:
    from longline.query.block_verdicts import BlockVerdict

log = logging.getLogger("longline")


class Reading(Batches):
    def documents(
        self,
        *,
        batch: BatchChoice = None,
        duplicates: bool = False,
        distinct: bool = False,
        **filters: Unpack[FilterOptions],
    ) -> Iterator[Document]:
        """The live documents of the corpus or of some batches, streamed. `distinct` leaves out similar pages.

        With `at`, they are as they were at that time.
        """
        chosen = given_filters(filters).of_batches(self._batch_ids(batch))
        return self._documents(DocumentChoice(chosen, duplicates, distinct))

    def export(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        batch: BatchChoice = None,
        fields: Sequence[str] | str | None = None,
        versions: bool = False,
        duplicates: bool = False,
        distinct: bool = False,
        skip_damaged: bool = False,
        **filters: Unpack[FilterOptions],
    ) -> int:
        """Writes a file or folder as `longline export` does, and counts its documents or captures."""
        from longline.query.export.export_plan import plan_export
        from longline.query.export.exporter import carry_out

        plan = plan_export(
            Path(path),
            format,
            fields=[fields] if isinstance(fields, str) else fields,
            filters=given_filters(filters),
            duplicates=duplicates,
            distinct=distinct,
            skip_damaged=skip_damaged,
            versions=versions,
        )
        batches, warn = self._batch_ids(batch), partial(log.warning, "%s")
        with explained():
            engine, settings = self._open().engine, self._open().settings()
            return carry_out(plan, engine, settings.storage, batches, warn, settings.retention).count

    def document(self, url: str, *, at: date | str | None = None) -> Document | None:
        """The page as it is, or as it was `at` that time."""
        moment = None if at is None else moment_of(at)
        with self._reading() as connection:
            storage = self._open().settings().storage
            page = url_id(known_url(connection, url))
            self._cache.resize(self._open().settings().document_cache_bytes)
            asked_at = time.monotonic()
            if moment is None:
                return with_cache(find_document(connection, storage, page), self._cache, asked_at)
            version = version_at(connection, storage, page, moment)
            return with_cache(version.document if version else None, self._cache, asked_at)

    def history(self, url: str) -> list[Version]:
        """The versions of a page that are kept, oldest first."""
        with self._reading() as connection:
            return history_of(connection, self._open().settings().storage, url_id(known_url(connection, url)))

    def diff(self, url: str, *, from_: When | None = None, to: When | None = None) -> Difference:
        """What changed in a page's text between two times. Without `from_`, its last change up to `to`."""
        span = given_span(from_, to)
        with self._reading() as connection:
            return difference(connection, self._open().settings().storage, url, *span)

    def changes(self, since: str | int = 0, *, batch: BatchChoice = None) -> Changes:
        """What was added, changed and removed since a cursor, streamed. 0 is the beginning."""
        return self._changes(since, self._batch_ids(batch))

    def urls(
        self, *, batch: BatchChoice = None, host: Names = None, state: Names = None, reason: Names = None
    ) -> Iterator[Explanation]:
        """What became of each URL, streamed."""
        return self._urls(given_filters({"host": host}).of_batches(self._batch_ids(batch)), state, reason)

    def why(self, url: str) -> Explanation:
        with self._reading() as connection:
            return explain(connection, url, self._open().settings())

    def blocks(self, url: str) -> list["BlockVerdict"]:
        """Each block of a stored page, and why the present settings and site rules keep or drop it."""
        from longline.query.block_verdicts import block_verdicts, reading_settings

        if (document := self.document(url)) is None:
            raise LonglineError(f"no page is stored for {url}")
        with self._reading() as connection:
            flags = reading_flags(self._batch_flags)
            return block_verdicts(document, reading_settings(connection, document, self._open().settings(), flags))
