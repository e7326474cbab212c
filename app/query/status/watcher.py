"""Takes samples of a corpus, whatever state its servers are in."""

from functools import partial

from longline.query.status.probes import Probes
from longline.query.status.sample import Cluster, Crawl, Sample, read_cluster, read_crawl
from longline.state.connections import Connections


class Watcher(Probes[Crawl, Cluster]):
    def __init__(self, servers: Connections, seconds: float) -> None:
        super().__init__(
            servers, partial(read_crawl, local=servers.local), partial(read_cluster, prefix=servers.prefix), seconds
        )

    def sample(self) -> Sample:
        return Sample(*self.ask())
