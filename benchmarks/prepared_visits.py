"""One batch's visits, really leased and parsed, of pages that are made up. Nothing is requested."""

import itertools
import random
import string
from datetime import UTC, datetime

from msgspec.structs import replace
from sqlalchemy import text

from longline import Crawler
from longline.core.batch import FoundLink
from longline.core.fetch_results import Capture, Downloaded
from longline.core.urls.keys import url_id
from longline.core.visit import Visit, VisitUrl
from longline.pipeline.frontier.admission import admit
from longline.pipeline.frontier.leasing import Lease, lease_visits
from longline.pipeline.parse.page_parser import parse_pages
from longline.pipeline.store.commit import Arrival
from longline.state import batches, host_queues, hosts, visits
from longline.state.ready_queues import Pool

_ROOMY = Pool(visits=10**6, pages=10**9, served=[])
_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
_WORDS = ["".join(random.Random(n).choices(string.ascii_lowercase, k=7)) for n in range(20_000)]
_RANKS = range(1, 1001)
_ZIPF = list(itertools.accumulate(1 / rank for rank in _RANKS))
_GROW_VISITS = text("UPDATE lanes SET used = :pages WHERE batch_id = :batch")


class PreparedBatch:
    """It has scope `any` and a `max_pages`, and each of its hosts has the URLs for one visit."""

    def __init__(self, crawler: Crawler, visit_count: int, visit_pages: int) -> None:
        self.servers = crawler._open(create=True)
        self.engine = self.servers.engine
        self.settings = replace(self.servers.settings(), visit_pages=visit_pages)
        self.name = "contention"
        seeds = (f"http://site{host}.test/{n}" for host in range(visit_count) for n in range(visit_pages))
        crawler.enqueue(seeds, name=self.name, scope="any", max_pages=10**9)
        with self.engine.begin() as db:
            self.id = batches.find_batch(db, self.name)
            db.execute(_GROW_VISITS, {"batch": self.id, "pages": visit_pages})
            db.execute(text("ANALYZE"))

    def lease(self, most: int = _ROOMY.visits) -> list[Lease]:
        """One round, after which no more than so many visits are being fetched."""
        with self.engine.begin() as db:
            return lease_visits(db, self.settings, [self.id], Pool(most, _ROOMY.pages, served=[]), 0).leases

    def fetch_all(self) -> list[Visit]:
        """As fetch workers leave them."""
        tokens = [lease.token for leases in iter(self.lease, []) for lease in leases]
        with self.engine.begin() as db:
            started = visits.start_visits(db, tokens, self.settings)
            for visit in started:
                visits.end_fetches(db, [visit.token], (), 3600)
            hosts.release(
                db, [hosts.HostReport(v.token, v.host.id, None, 0, 0, None, None, None, None) for v in started]
            )
        return started

    def learn_popular_sites(self) -> None:
        """Admits their front pages, which a crawl finds in its first moments."""
        urls = (f"http://popular{site}.test/" for site in _RANKS)
        links = [FoundLink(url_id(url), url, 1, url_id("http://site0.test/0")) for url in urls]
        with self.engine.begin() as db:
            host_queues.wake(db, admit(db, batches.read_rules(db, self.id), self.settings, links).queues)

    def arrival(self, visit: Visit) -> Arrival:
        fetched = [_downloaded(target, len(visit.targets)) for target in visit.targets]
        return Arrival(visit.token, list(parse_pages(fetched, self.settings, None, lambda: None)), [])


def _downloaded(target: VisitUrl, site_pages: int) -> Downloaded:
    """It has twenty links within its site, and two to a thousand popular ones. One in four of those is to a new URL."""
    chance = random.Random(target.url)
    links = [f"/{chance.randrange(2 * site_pages)}" for _ in range(20)]
    for site in chance.choices(_RANKS, cum_weights=_ZIPF, k=2):
        links.append(f"http://popular{site}.test/{chance.getrandbits(60) if chance.random() < 0.25 else ''}")
    title, words = " ".join(chance.choices(_WORDS, k=5)), " ".join(chance.choices(_WORDS, k=100))
    body = f"<title>{title}</title><p>{words}</p>" + "".join(f'<a href="{link}">on</a>' for link in links)
    return Downloaded(200, Capture(_HEAD, body.encode(), "127.0.0.1", datetime.now(UTC), 0.1, None, ()), target=target)
