"""The first page: how the crawl is going."""

import ipaddress
from typing import Any

from fastapi import Request, Response

from longline.query.report.live_charts import last_minute, pages_over_time
from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import state_of
from longline.runtime.endpoint import url_of
from longline.runtime.flower import flower_address
from longline.web import actions
from longline.web.console.rendering import go_to, page
from longline.web.console.routing import console_router
from longline.web.served_corpus import Corpus, ServedCorpus

router = console_router()

_BATCHES_SHOWN = 8


@router.get("/")
def overview(corpus: Corpus, request: Request) -> Response:
    batches = actions.batches(corpus, None, _BATCHES_SHOWN, newest_first=True)
    if not batches.items:
        return page(request, "welcome", typed={}, **crawl_now(corpus))
    with corpus.servers.engine.connect() as connection:
        recent = last_minute(connection)
        chart = recent or pages_over_time(connection, None)
    return page(request, "overview", batches=batches, chart=chart, is_recent=bool(recent), **crawl_now(corpus))


@router.get("/flower")
def flower(corpus: Corpus, request: Request) -> Response:
    """Flower is taken to run on the console's machine, as under `longline up`."""
    settings = corpus.servers.settings()
    address = flower_address(settings)
    if ipaddress.ip_address(address).is_unspecified:
        address = request.url.hostname or address
    return go_to(url_of(address, settings.flower_port))


def crawl_now(corpus: ServedCorpus) -> dict[str, Any]:
    """For the part of a page that says what the whole crawl is doing."""
    sample = corpus.sample()
    findings = diagnose(sample)
    return {"crawl": sample.crawl, "findings": findings, "state": state_of(findings)}
