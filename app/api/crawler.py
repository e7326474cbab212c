"""A corpus, as the Python API shows it."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta
from os import PathLike
from typing import TYPE_CHECKING, Unpack

from longline.api.access import CorpusAccess
from longline.api.batch import Batch
from longline.content.seeds.seed_arguments import given_host, given_seeds
from longline.core.durations import seconds_of
from longline.core.errors import LonglineError
from longline.core.moments import moment_of
from longline.core.urls.keys import host_id, url_id
from longline.pipeline.frontier import batch_setup, enqueue, requeue, wall_probes
from longline.pipeline.frontier.access_options import given_access
from longline.pipeline.frontier.host_controls import given_change
from longline.pipeline.frontier.spool import spooled
from longline.query.changes import Changes
from longline.query.document_choice import DocumentChoice
from longline.query.documents import Document, find_document, with_cache
from longline.query.explain import Explanation, explain
from longline.query.filter_options import FilterOptions, given_filters
from longline.query.history import Version, history_of, version_at
from longline.query.outdated import count_left_behind
from longline.query.progress import Progress, corpus_progress
from longline.query.url_lookup import known_url
from longline.runtime.removal.purge import PurgeReport, purge
from longline.runtime.reprocess import ReprocessReport, reprocess
from longline.state.batches import find_batch
from longline.state.connections import explained
from longline.state.db.engine import transact
from longline.state.settings.live import CACHE_SECONDS

if TYPE_CHECKING:
    from longline.query.block_verdicts import BlockVerdict
    from longline.query.search.hits import Hit

log = logging.getLogger("longline")


class Crawler(CorpusAccess):
    """A corpus: a data folder, or the servers at `database_url` and `redis_url`. Any setting is a keyword argument.

    It connects on first use. Close it, or use it in a `with` block.
    """

    def enqueue(
        self,
        urls: Iterable[str | tuple[str, float]] | Mapping[str, float] | str,
        *,
        name: str | None = None,
        scope: str | None = None,
        include: Iterable[str] | str | None = None,
        exclude: Iterable[str] | str | None = None,
        max_pages: int | None = None,
        max_pages_per_host: int | None = None,
        max_depth: int | None = None,
        priority: int | None = None,
        topic: Iterable[str] | str | None = None,
        recrawl: str | float | timedelta | None = None,
        max_age: str | float | timedelta | None = None,
    ) -> Batch:
        """Adds a batch, or resumes the one with this name or with these seeds, scope and filters.

        `urls` is streamed, and may give each URL a weight. An entry that is no URL does not stop the rest:
        `Batch.seeds` reports it.
        """
        options = batch_setup.given_options(
            name, scope, include, exclude, max_pages, max_pages_per_host, max_depth, priority, topic, recrawl
        )
        age = None if max_age is None else seconds_of(max_age, "max_age")
        with spooled(given_seeds(urls)) as spool, explained():
            servers = self._open(create=True)
            rules = enqueue.enqueue(servers.engine, servers.settings(), spool, name, options, servers.private, age)
        return Batch(self, rules.id, rules.name)

    def batch(self, name: str) -> Batch:
        with self._reading() as connection:
            return Batch(self, find_batch(connection, name), name)

    def progress(self) -> Progress:
        with self._reading() as connection:
            return corpus_progress(connection)

    def documents(
        self, *, duplicates: bool = False, distinct: bool = False, **filters: Unpack[FilterOptions]
    ) -> Iterator[Document]:
        """Every live document of the corpus, streamed. `distinct` leaves out those that are similar to another."""
        return self._documents(DocumentChoice(None, given_filters(filters), duplicates, distinct))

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

    def changes(self, since: str | int = 0) -> Changes:
        """What was added, changed and removed since a cursor, streamed. 0 is the beginning."""
        with explained():
            servers = self._open()
            return Changes(servers.engine, servers.settings().storage, since, owner=self)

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

    def purge(self, url_or_host: str) -> PurgeReport:
        """Erases every version of a page, or of all a host's pages, bytes included, and keeps them from coming back."""
        with explained():
            servers = self._open()
            self._cache.clear()
            return purge(servers.engine, servers.settings(), url_or_host)

    def why(self, url: str) -> Explanation:
        with self._reading() as connection:
            return explain(connection, url, self._open().settings())

    def blocks(self, url: str) -> list["BlockVerdict"]:
        """Each block of a stored page, and why the present settings and site rules keep or drop it."""
        from longline.query.block_verdicts import block_verdicts

        if (document := self.document(url)) is None:
            raise LonglineError(f"no page is stored for {url}")
        with explained():
            return block_verdicts(document, self._open().settings())

    def recrawl(self, urls: Iterable[str] | str) -> int:
        """Makes these pages due now, and says how many of them the corpus has. `Batch.wait` fetches them."""
        with self._reading() as connection:
            named = {known_url(connection, url) for url in ([urls] if isinstance(urls, str) else urls)}
            return transact(connection.engine, lambda db: requeue.recrawl(db, None, named))

    def set_host(
        self,
        host: str,
        *,
        delay: float | str | None = None,
        queue: str | None = None,
        head: bool | None = None,
        content: Iterable[str] | str | None = None,
        drop: Iterable[str] | str | None = None,
        fields: Mapping[str, str | None] | None = None,
        login: str | None = None,
        login_fields: Mapping[str, str | None] | None = None,
        cookies: str | PathLike[str] | None = None,
        headers: Mapping[str, str | None] | str | None = None,
        ignore: Iterable[str] | str | None = None,
    ) -> int:
        """Changes how a host, or `*.domain`, is treated. "default" takes a value away.

        Returns how many stored pages new site rules leave behind, which `reprocess` reads again.
        """
        access = given_access(host, login, login_fields, cookies, headers, ignore)
        change = given_change(host, delay, queue, head, content, drop, fields, access)
        with explained():
            servers = self._open(create=True)
            change.carry_out(servers.engine)
            if self._run:  # its workers must have heard of it before the next page
                time.sleep(CACHE_SECONDS)
            settings, shapes_text = servers.settings.refresh(), change.selectors or change.fields
            return count_left_behind(servers.engine, settings, change.pattern) if shapes_text else 0

    def accept_host(self, host: str) -> int:
        """Takes what a host answers as real, though it looks like a wall. Says how many URLs are fetched again."""
        with explained():
            accepted = transact(self._open().engine, lambda db: wall_probes.accept(db, host_id(given_host(host))))
        return sum(wall.size for wall in accepted)

    def reprocess(
        self, *, batch: Batch | str | None = None, host: Iterable[str] | str | None = None, dry_run: bool = False
    ) -> ReprocessReport:
        """Reads stored pages again with the present extractor, site rules and plug-ins. It sends no request."""
        chosen, filters = self.batch(batch) if isinstance(batch, str) else batch, given_filters({"host": host})
        told = None
        with explained():
            for step in reprocess(self._open(), self._tend, chosen._id if chosen else None, filters, dry_run):
                report, trouble = step
                if trouble and trouble != told:
                    log.warning("%s", told := trouble)
        return report
