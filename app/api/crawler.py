"""A corpus, as the Python API shows it. Each base class holds the methods of one job."""

import logging
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from longline.api.batch import Batch
from longline.api.hosts import HostControls
from longline.api.importing import Importing
from longline.api.reading import Reading
from longline.api.searching import Searching
from longline.api.tokens import Tokens
from longline.api.upkeep import Upkeep
from longline.content.seeds.seed_arguments import given_seeds
from longline.core.durations import seconds_of
from longline.core.settings.batch_settings import given_settings
from longline.pipeline.frontier.batch_order import BatchOrder, given_options
from longline.pipeline.frontier.spool import spooled
from longline.query.documents import Document
from longline.runtime.events.receivers import given_receivers
from longline.runtime.one_page import fetch_page
from longline.runtime.orders import changes_in_words, place
from longline.state.connections import explained

log = logging.getLogger("longline")


class Crawler(Reading, Searching, HostControls, Upkeep, Importing, Tokens):
    """A corpus: a data folder, or the servers at `database_url` and `redis_url`. Any setting is a keyword argument.

    Those that a batch can have are defaults for its own batches. It connects on first use.
    Close it, or use it in a `with` block.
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
        on_done: Any = None,
        on_change: Any = None,
        new: bool = False,
        **settings: Any,
    ) -> Batch:
        """Adds a batch, or resumes the one with this name or with these seeds, scope and filters.

        `urls` is streamed, and may give each URL a weight. An entry that is no URL does not stop the rest:
        `Batch.seeds` reports it. The batch keeps the `settings`, and the crawler's own that are not given here.
        With `archive=True` it also keeps what its pages need to be shown.
        `on_done` and `on_change` take a URL or a Celery signature. `new` refuses to resume a batch.
        """
        options = given_options(
            name, scope, include, exclude, max_pages, max_pages_per_host, max_depth, priority, topic, recrawl
        )
        age = None if max_age is None else seconds_of(max_age, "max_age")
        on_folder = self._local.settings.database_url is None
        order = BatchOrder(
            name=name,
            options=options,
            settings=given_settings(settings, "enqueue()"),
            defaults=self._batch_flags,
            receivers=given_receivers(on_done, on_change, trusted=on_folder and not self._guarded),
            max_age=age,
            new=new,
            guarded=self._guarded,
        )
        with spooled(given_seeds(urls)) as spool, explained():
            opened = place(self._open(create=True), spool, order)
        for line in changes_in_words(opened, order, spool.first_url is not None):
            log.log(logging.WARNING if opened.changes else logging.INFO, "%s", line)
        return Batch(self, opened.rules.id, opened.rules.name)

    def fetch(self, url: str, *, max_age: str | float | timedelta | None = None, **settings: Any) -> Document:
        """The page at which the URL's redirects end, fetched and stored now, unless it was within `max_age`.

        It goes ahead of all batches, and keeps robots.txt and the gap. Raises NotFetched, with the reason.
        """
        age = 0.0 if max_age is None else seconds_of(max_age, "max_age")
        given = given_settings(settings, "fetch()")
        with explained():
            return fetch_page(self._open(create=True), self._hurry, url, given, age, self._batch_flags, self._guarded)
