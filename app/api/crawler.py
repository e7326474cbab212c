"""A corpus, as the Python API shows it. Each base class holds the methods of one job."""

from collections.abc import Iterable, Mapping
from datetime import timedelta

from longline.api.batch import Batch
from longline.api.hosts import HostControls
from longline.api.reading import Reading
from longline.api.searching import Searching
from longline.api.upkeep import Upkeep
from longline.content.seeds.seed_arguments import given_seeds
from longline.core.durations import seconds_of
from longline.pipeline.frontier import batch_setup, enqueue
from longline.pipeline.frontier.spool import spooled
from longline.state.connections import explained


class Crawler(Reading, Searching, HostControls, Upkeep):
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
