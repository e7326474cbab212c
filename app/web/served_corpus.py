"""What all requests share."""

import threading
from typing import Annotated

from anyio import CapacityLimiter
from cachetools.func import ttl_cache
from fastapi import Depends, Request

from longline.api import Batch, Crawler
from longline.query.status.probes import Probes
from longline.query.status.watcher import Watcher
from longline.runtime.servers import Servers
from longline.state.settings.live import read_controls
from longline.web.limits import FETCHES, MOST_DOWNLOADS
from longline.web.long_jobs import LongJobs
from longline.web.refusals import blaming

_HEALTH_SECONDS = 2.0
_SAMPLE_SECONDS = 4.0
FRESH_SECONDS = 0.5


class GuardedCrawler(Crawler):
    """The Python API on servers that are open already, for somebody who may not reach private addresses."""

    _guarded = True

    def __init__(self, servers: Servers) -> None:
        self._local, self._flags, self._batch_flags = servers.local, {}, {}
        self._begin(servers)


class ServedCorpus:
    def __init__(self, servers: Servers) -> None:
        self.servers = servers
        # A replica would answer a PING. It refuses this, which deletes nothing.
        self.probes = Probes(servers, read_controls, lambda redis: redis.delete(servers.prefix), _HEALTH_SECONDS)
        # One reading serves all who ask at about the same time, so requests cannot load the servers.
        self.sample = ttl_cache(ttl=FRESH_SECONDS)(Watcher(servers, _SAMPLE_SECONDS).sample)
        self.most_push_bytes = servers.settings().max_push_bytes
        self.jobs = LongJobs()
        self.fetches = CapacityLimiter(FETCHES)
        self.downloads = threading.BoundedSemaphore(MOST_DOWNLOADS)

    def crawler(self) -> Crawler:
        """One for each use. It needs closing only after `fetch` and `reprocess`."""
        return GuardedCrawler(self.servers)

    def batch(self, name: str, field: str = "name") -> Batch:
        with blaming(field):
            return self.crawler().batch(name)

    def batch_ids(self, names: list[str]) -> list[int] | None:
        with blaming("batch"):
            return self.crawler()._batch_ids(names or None)


def corpus_of(request: Request) -> ServedCorpus:
    corpus: ServedCorpus = request.app.state.corpus
    return corpus


async def _corpus(request: Request) -> ServedCorpus:
    """Async, so that it takes no thread."""
    return corpus_of(request)


Corpus = Annotated[ServedCorpus, Depends(_corpus)]
