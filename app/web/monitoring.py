"""The routes for monitors. Hubs may reach the same port, so they name no host, address or user."""

import logging

from cachetools.func import ttl_cache
from flask import Blueprint, Response

from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import state_of
from longline.query.status.metrics import CONTENT_TYPE, metrics_of
from longline.query.status.probes import Probes
from longline.query.status.watcher import Watcher
from longline.runtime.servers import Servers
from longline.state.settings.live import read_controls
from longline.web.safe_responses import plain_response

log = logging.getLogger(__name__)

PATHS = ("/healthz", "/healthz/crawl", "/metrics")
_HEALTH_SECONDS = 2.0
_SAMPLE_SECONDS = 4.0
_FRESH_SECONDS = 0.5


def monitoring_routes(servers: Servers) -> Blueprint:
    routes = Blueprint("monitoring", __name__)
    probes = Probes(servers, read_controls, lambda redis: redis.ping(), _HEALTH_SECONDS)
    # One reading serves all who ask at about the same time, so requests cannot load the servers.
    sample = ttl_cache(ttl=_FRESH_SECONDS)(Watcher(servers, _SAMPLE_SECONDS).sample)

    @ttl_cache(ttl=_FRESH_SECONDS)
    def causes() -> list[str]:
        outages = probes.ask()[2]
        for outage in outages:
            log.warning("%s", outage)
        return [outage.summary for outage in outages]

    @routes.get("/healthz")
    def health() -> Response:
        found = causes()
        return plain_response(503 if found else 200, "\n".join(found or ["ok"]) + "\n")

    @routes.get("/healthz/crawl")
    def crawl_health() -> Response:
        findings = diagnose(sample())
        state, codes = state_of(findings), ", ".join(finding.code for finding in findings)
        return plain_response(503 if state in ("stalled", "stopped") else 200, f"{state}: {codes}\n")

    @routes.get("/metrics")
    def metrics() -> Response:
        answer = plain_response(200, metrics_of(sample()).decode())
        answer.content_type = CONTENT_TYPE
        return answer

    return routes
