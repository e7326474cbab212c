"""Takes samples of a corpus, whatever state its servers are in."""

from functools import partial
from typing import cast

from longline.core.settings.model import Settings
from longline.query.search.opensearch_lag import SearchLag, read_lag
from longline.query.status.probes import Probes
from longline.query.status.sample import Cluster, Crawl, Sample, read_cluster, read_crawl
from longline.state.connections import Connections


class Watcher(Probes[Crawl, Cluster]):
    def __init__(self, servers: Connections, seconds: float) -> None:
        super().__init__(
            servers, partial(read_crawl, local=servers.local), partial(read_cluster, prefix=servers.prefix), seconds
        )
        self._servers = servers

    def sample(self) -> Sample:
        crawl, cluster, outages = self.ask()
        return Sample(crawl, cluster, outages, self._search_lag(crawl.settings) if crawl else None)

    def _search_lag(self, settings: Settings) -> SearchLag | None:
        """The crawl does not need OpenSearch, so its absence is no outage."""

        def ask_search() -> SearchLag:
            return read_lag(self._servers, settings)

        if not settings.search_url:
            return None
        seconds = self._seconds / 2
        try:
            return cast(SearchLag, self._start(ask_search).result(seconds))
        except TimeoutError:
            return SearchLag(trouble=f"OpenSearch does not answer within {seconds:g} s")
