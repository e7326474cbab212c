"""The routes for monitors. Hubs may reach the same port, so they name no host, address or user."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from flask import Blueprint, Response

from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import state_of
from longline.query.status.metrics import CONTENT_TYPE, metrics_of
from longline.query.status.probes import Probes
from longline.query.status.watcher import Watcher
from longline.runtime.servers import Servers
from longline.state.settings.live import read_controls
from longline.web.safe_responses import plain_answer

log = logging.getLogger(__name__)

T = TypeVar("T")

PATHS = ("/healthz", "/healthz/crawl", "/metrics")
_HEALTH_SECONDS = 2.0
_SAMPLE_SECONDS = 4.0
_FRESH_SECONDS = 0.5


class _Shared(Generic[T]):
    """One reading serves all who ask at about the same time, so requests cannot load the servers."""

    def __init__(self, read: Callable[[], T]) -> None:
        self._read = read
        self._lock = threading.Lock()
        self._last: tuple[float, T] | None = None

    def __call__(self) -> T:
        with self._lock:
            if self._last is None or time.monotonic() - self._last[0] > _FRESH_SECONDS:
                value = self._read()
                self._last = time.monotonic(), value
            return self._last[1]


def monitoring_routes(servers: Servers) -> Blueprint:
    routes = Blueprint("monitoring", __name__)
    probes = Probes(servers, read_controls, lambda redis: redis.ping(), _HEALTH_SECONDS)
    sample = _Shared(Watcher(servers, _SAMPLE_SECONDS).sample)

    @_Shared
    def causes() -> list[str]:
        outages = probes.ask()[2]
        for outage in outages:
            log.warning("%s", outage)
        return [outage.summary for outage in outages]

    @routes.get("/healthz")
    def health() -> Response:
        found = causes()
        return plain_answer(503 if found else 200, "\n".join(found or ["ok"]) + "\n")

    @routes.get("/healthz/crawl")
    def crawl_health() -> Response:
        findings = diagnose(sample())
        state, codes = state_of(findings), ", ".join(finding.code for finding in findings)
        return plain_answer(503 if state in ("stalled", "stopped") else 200, f"{state}: {codes}\n")

    @routes.get("/metrics")
    def metrics() -> Response:
        answer = plain_answer(200, metrics_of(sample()).decode())
        answer.content_type = CONTENT_TYPE
        return answer

    return routes
