"""The webs that crawlers are timed on, each in a process of its own, and what their servers saw."""

import contextlib
import multiprocessing
import resource
import ssl
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from multiprocessing.connection import Connection
from pathlib import Path

import trustme
from harness import BenchmarkError
from real_pages import populate_with_real_pages

from longline.testweb import Reply, TestWeb
from longline.testweb.dns import DnsServer
from longline.testweb.generated import page_target, populate
from longline.testweb.log import gaps
from longline.testweb.messages import HTML_TYPE, Request, RequestHeaders
from longline.testweb.site import NOT_FOUND, Site

_PAGE_BYTES = 45_000
_PARTS = 10
_ETAG = ("ETag", '"1"')
_IDLE_TIMEOUT = 5  # Apache's. Scrapy keeps a connection to every host, which would use up the server's open files.
_MOST_BYTES_AHEAD = 1_500_000_000  # a web that is made before the run takes less of the crawler's cores


@dataclass(frozen=True)
class WebPlan:
    hosts: int
    pages_per_host: int
    links: int = 80  # with 1, each page is found only on the one before
    latency: float = 0.05
    delay: float = 0.0  # that the crawler is to keep
    hanging: int = 0  # further hosts, which never answer for a page until the others have all been crawled
    tls: bool = False
    named: bool = False  # by the web's own DNS server, and not by their addresses
    real_pages: Path | None = None
    tagged: bool = False  # pages have an ETag, and answer 304 to it


@dataclass(frozen=True)
class Web:
    seeds: list[str]
    nameserver: str
    authority: bytes
    clear_logs: Callable[[], None]


@dataclass(frozen=True)
class Traffic:
    """What the servers that answer saw. Times are on `time.monotonic`, which all processes share."""

    first_request: float
    last_reply: float
    fetched: int  # distinct pages
    missed: int
    repeated: int  # requests for a page beyond the first
    unchanged: int  # answers with 304
    too_soon: int
    hosts_unasked: int  # that were crawled without a request for robots.txt first
    server_cpu: float
    lookups: int
    tenths: list[float]  # when each tenth of the pages had been asked for


@contextlib.contextmanager
def served(plan: WebPlan) -> Iterator[tuple[Web, Callable[[], Traffic]]]:
    """Gives the web, and a function to end it and sum up its log."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(plan, theirs), daemon=True)
    process.start()
    theirs.close()

    def traffic() -> Traffic:
        ours.send("stop")
        summary: Traffic | None = ours.recv()
        if summary is None:
            raise BenchmarkError("the crawler fetched no page")
        return summary

    def clear_logs() -> None:
        ours.send("clear")
        ours.recv()

    try:
        yield Web(*ours.recv(), clear_logs), traffic
    except EOFError:
        raise BenchmarkError("the test web stopped: its error is above") from None
    finally:
        process.kill()
        process.join()


def _sites(web: TestWeb, dns: DnsServer, authority: trustme.CA, plan: WebPlan) -> Iterator[Site]:
    for number in range(plan.hosts + plan.hanging):
        address = f"127.2.{number // 250}.{number % 250 + 1}"
        host, tls = f"site{number}.test" if plan.named else address, None
        dns.add(host, address, ttl=3600)
        if plan.tls:
            authority.issue_cert(host).configure_cert(tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        yield web.site(host, address=address, latency=plan.latency, tls=tls)


def _tagged(reply: Reply, request: Request) -> Reply:
    if request.headers.get("if-none-match") == _ETAG[1]:
        return Reply(status=304, headers=[_ETAG])
    return Reply(reply.body, headers=[HTML_TYPE, _ETAG])


def _serve(plan: WebPlan, pipe: Connection) -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 2 * plan.hosts + 2048), hard))
    authority, pages = trustme.CA(), set(map(page_target, range(plan.pages_per_host)))
    with TestWeb(idle_timeout=_IDLE_TIMEOUT) as web, DnsServer() as dns:
        every = list(_sites(web, dns, authority, plan))
        sites, hanging = every[: plan.hosts], every[plan.hosts :]
        if plan.real_pages:
            populate_with_real_pages(sites, plan.pages_per_host, plan.real_pages)
        else:
            populate(sites, plan.pages_per_host, _PAGE_BYTES, plan.links)
            if plan.tagged or plan.hosts * plan.pages_per_host * _PAGE_BYTES <= _MOST_BYTES_AHEAD:
                for site, target in product(sites, pages):
                    reply = site.reply_to(Request("GET", target, RequestHeaders("")))
                    site.route(target, partial(_tagged, reply) if plan.tagged else reply)
        for site in hanging:
            site.route("/robots.txt", NOT_FOUND)
            site.fallback(lambda _: NOT_FOUND if all(len(s.log) > len(pages) for s in sites) else Reply.hang())
        seeds = [site.url(target) for site in hanging for target in pages] + [site.url() for site in sites]
        cpu_before = time.process_time()
        pipe.send((seeds, dns.nameserver, authority.cert_pem.bytes()))
        while pipe.recv() == "clear":
            for site in every:
                site.log.clear()
            cpu_before = time.process_time()
            pipe.send(None)
        cpu = time.process_time() - cpu_before
    counts = Counter((site.host, target) for site in sites for target in site.targets() if target in pages)
    times = sorted(entry.ended for site in sites for entry in site.log if entry.target in pages)
    if not counts:
        pipe.send(None)
        return
    summary = Traffic(
        first_request=min(entry.started for site in sites for entry in site.log),
        last_reply=times[-1],
        fetched=len(counts),
        missed=plan.hosts * plan.pages_per_host - len(counts),
        repeated=counts.total() - len(counts),
        unchanged=sum(entry.status == 304 for site in sites for entry in site.log),
        too_soon=sum(gap < plan.delay for site in sites for gap in gaps(site.log)),
        hosts_unasked=sum(site.log[0].target != "/robots.txt" for site in sites if site.log),
        server_cpu=cpu,
        lookups=len(dns.queries),
        tenths=[times[(len(times) - 1) * part // _PARTS] for part in range(_PARTS + 1)],
    )
    pipe.send(summary)
