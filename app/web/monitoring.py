"""The routes for monitors. They need no token, so they name no host, address or user."""

import logging
from collections.abc import Callable

from anyio import CapacityLimiter, to_thread
from cachetools.func import ttl_cache
from fastapi import APIRouter, Response

from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import state_of
from longline.query.status.metrics import CONTENT_TYPE, metrics_of
from longline.web.admission import OpenRoute
from longline.web.safe_responses import plain_response
from longline.web.served_corpus import FRESH_SECONDS, Corpus, ServedCorpus

log = logging.getLogger(__name__)

router = APIRouter(route_class=OpenRoute, include_in_schema=False)

Monitor = Callable[[ServedCorpus], Response]


def _monitor(path: str) -> Callable[[Monitor], None]:
    """Each has a thread of its own, as requests to a database that hangs take all the others."""

    def add(answer: Monitor) -> None:
        thread = CapacityLimiter(1)

        @router.api_route(path, methods=["GET", "HEAD"])
        async def monitor(corpus: Corpus) -> Response:
            return await to_thread.run_sync(answer, corpus, limiter=thread)

    return add


@ttl_cache(ttl=FRESH_SECONDS)
def _causes(corpus: ServedCorpus) -> list[str]:
    outages = corpus.probes.ask()[2]
    for outage in outages:
        log.warning("%s", outage)
    return [outage.summary for outage in outages]


@_monitor("/healthz")
def _health(corpus: ServedCorpus) -> Response:
    found = _causes(corpus)
    return plain_response(503 if found else 200, "\n".join(found or ["ok"]) + "\n")


@_monitor("/healthz/crawl")
def _crawl_health(corpus: ServedCorpus) -> Response:
    findings = diagnose(corpus.sample())
    state, codes = state_of(findings), ", ".join(finding.code for finding in findings)
    return plain_response(503 if state in ("stalled", "stopped") else 200, f"{state}: {codes}\n")


@_monitor("/metrics")
def _metrics(corpus: ServedCorpus) -> Response:
    return plain_response(200, metrics_of(corpus.sample()).decode(), CONTENT_TYPE)
