"""Takes visits through the stages in the test's own process, with a real database and no worker or web server."""

import itertools
from datetime import UTC, datetime

from msgspec.structs import replace
from sqlalchemy import text

from longline.core.fetch_results import Capture, Downloaded
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.leasing import lease_visits
from longline.pipeline.parse.page_parser import parse_pages
from longline.pipeline.store.commit import Store
from longline.pipeline.store.ended_visit import Arrival
from longline.state import hosts, visits
from longline.state.batches import find_batch, read_rules
from longline.state.ready_queues import Pool

_numbers = itertools.count()
ROOMY = Pool(visits=100, pages=10_000, served=[])


def capture(body=b"", status=200):
    head = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n\r\n".encode()
    return Capture(head, body, "127.0.0.1", datetime.now(UTC), 0.1, None, ())


def downloaded(target, words, *links):
    body = f"<title>{words}</title><p>{words}</p>" + "".join(f'<a href="{link}">on</a>' for link in links)
    return Downloaded(200, capture(body.encode()), target=target)


class HandCrawl:
    """One batch, on hosts that no other has. Nothing is ever requested."""

    def __init__(self, crawler, paths=("/",), hosts=1, **options):
        self.crawler, self.servers = crawler, crawler._open(create=True)
        self.engine = self.servers.engine
        self.settings = replace(self.servers.settings(), sitemaps=False)
        self.origins = [f"http://h{next(_numbers)}.test" for _ in range(hosts)]
        self.store = Store(self.engine, self.servers.redis, self.servers.prefix)
        name = crawler.enqueue([origin + path for origin in self.origins for path in paths], **options).name
        with self.engine.connect() as db:
            self.rules = read_rules(db, find_batch(db, name))

    def url(self, path):
        return self.origins[0] + path

    def lease(self, pool=ROOMY, **settings):
        with self.engine.begin() as db:
            return lease_visits(db, replace(self.settings, **settings), [self.rules.id], pool, 0).leases

    def fetch(self, lease):
        """The visit, as a fetch worker leaves it."""
        with self.engine.begin() as db:
            [visit] = visits.start_visits(db, [lease.token], self.settings)
            visits.end_fetches(db, [visit.token], (), 60)
            hosts.release(db, [hosts.HostReport(visit.token, visit.host.id, None, 0, 0, None, None, None, None)])
        return visit

    def arrival(self, answer):
        """Of the next visit, given a function from each of its URLs to what the fetch stage made of it."""
        [lease] = self.lease() or self.lease()  # a round may only put an empty queue of the host to sleep
        fetched = list(map(answer, self.fetch(lease).targets))
        return Arrival(lease.token, parse_pages(fetched, self.settings, None, lambda: None), [])

    def visit(self, answer):
        self.store.commit([self.arrival(answer)], self.settings)

    def rows(self, query, path="/"):
        with self.engine.connect() as db:
            return db.execute(text(query), {"batch": self.rules.id, "id": url_id(self.url(path))}).all()

    def states(self):
        """By path, each URL's state, reason and depth in the batch."""
        rows = self.rows(
            "SELECT url, state, reason, depth FROM members JOIN urls ON id = url_id WHERE batch_id = :batch"
        )
        return {url.removeprefix(self.origins[0]): tuple(rest) for url, *rest in rows}

    def frontier(self):
        rows = self.rows("SELECT url, kind FROM frontier JOIN urls ON id = url_id WHERE batch_id = :batch")
        return {url.removeprefix(self.origins[0]): kind for url, kind in rows}
