"""A program's hold on a corpus: its servers, opened on first use, and the workers that run while it waits."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from sqlalchemy import Connection

from longline.core.errors import LonglineError
from longline.core.settings.batch_settings import DEFAULT, given_settings, split_flags
from longline.query.changes import Changes
from longline.query.date_warnings import date_warnings
from longline.query.document_cache import DocumentCache
from longline.query.document_choice import DocumentChoice
from longline.query.document_filters import NO_FILTERS, Filters
from longline.query.documents import Document, documents
from longline.query.explain import Explanation
from longline.query.graph.pagerank import refresh_ranks
from longline.query.url_list import Names, list_urls
from longline.runtime.crawl_loop import CrawlLoop
from longline.runtime.servers import Servers
from longline.state.connections import explained
from longline.state.settings.sources import local_layers

log = logging.getLogger("longline")


class CorpusAccess:
    _guarded = False  # whether it acts for somebody other than the operator

    def __init__(
        self,
        data: str | os.PathLike[str] | None = None,
        *,
        database_url: str | None = None,
        redis_url: str | None = None,
        **settings: Any,
    ) -> None:
        self._flags, of_batch = split_flags(settings)
        self._batch_flags = given_settings(of_batch, "Crawler()")
        self._local = local_layers().located(data, database_url, redis_url, "Crawler()").under(self._flags, "Crawler()")
        self._local.require_both_urls()
        self._flags = {key: self._local.values[key] for key in self._flags}
        self._begin(None)

    def _begin(self, servers: Servers | None) -> None:
        """Servers that are given stay open when it is closed."""
        self._lock = threading.RLock()
        self._stack = ExitStack()
        self._servers = servers
        self._run: CrawlLoop | None = None
        self._worked_on: set[int] = set()
        self._closed = False
        self._cache = DocumentCache()
        weakref.finalize(self, _close_in, os.getpid(), self._stack)

    def close(self) -> None:
        """Stops the workers and private servers that only this crawler uses.

        It first takes up to 30 s to deliver the events of the batches that it has waited for.
        """
        was_open, self._closed = not self._closed, True
        self._cache.resize(0)
        with self._lock, self._stack:
            if was_open and self._run and self._worked_on:
                self._run.deliver_events(sorted(self._worked_on))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, create: bool = False) -> Servers:
        with self._lock:
            if self._closed:
                raise LonglineError("this Crawler is closed")
            if self._servers is None:
                self._servers = Servers(self._local, create=create, notify=log.info, flags=self._flags)
                self._stack.callback(self._servers.close)
            return self._servers

    @contextmanager
    def _reading(self) -> Iterator[Connection]:
        with explained(), self._open().engine.connect() as connection:
            yield connection

    def _documents(self, choice: DocumentChoice) -> Iterator[Document]:
        with explained():
            servers = self._open()
            for warning in date_warnings(servers.engine, choice.filters, servers.settings().retention):
                log.warning("%s", warning)
            refresh_ranks(servers.engine)
            yield from documents(servers.engine, servers.settings().storage, choice)

    def _urls(self, filters: Filters, state: Names, reason: Names) -> Iterator[Explanation]:
        with explained():
            servers = self._open()
            yield from list_urls(servers.engine, servers.settings(), filters, state, reason)

    def _changes(self, since: str | int, batches: Iterable[int] | None) -> Changes:
        with explained():
            servers = self._open()
            return Changes(servers.engine, servers.settings().storage, since, self, NO_FILTERS.of_batches(batches))

    def _running(self) -> CrawlLoop:
        """For the holder of the lock."""
        servers = self._open()
        if self._run is None:
            loop = CrawlLoop(servers, self._flags, self._lent(), workers=servers.private)
            self._run = self._stack.enter_context(loop)
        return self._run

    def _lent(self) -> dict[str, Any]:
        return {key: value for key, value in self._batch_flags.items() if value != DEFAULT}

    def _hurry(self, batch_id: int) -> str | None:
        with self._lock:
            return self._running().hurry(batch_id)

    def _tend(self) -> None:
        with self._lock:
            self._running().tend()

    def _work(self, batch_id: int, deadline: float) -> bool:
        trouble = None
        with explained(), self._lock:
            self._running().work_on(batch_id)
            self._worked_on.add(batch_id)
        while True:
            with explained(), self._lock:
                if not (run := self._running()).step([batch_id]):
                    return True
            if run.trouble and run.trouble != trouble:
                log.warning("%s", run.trouble)
            trouble = run.trouble
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.001)  # a lock is not fair, and another thread may be waiting for its own batch


def _close_in(process: int, stack: ExitStack) -> None:
    """For a crawler that was never closed. A forked child must not stop its parent's workers."""
    if os.getpid() == process:
        stack.close()
