"""Gets one page now, in a hidden batch that goes before all others and is removed afterwards."""

import logging
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, text

from longline.content.seeds.seed_arguments import given_seeds, given_url
from longline.core.errors import LonglineError, NotFetched, UsageError
from longline.core.reasons import Reason, meaning_of
from longline.core.settings.batch_settings import READING_KEYS
from longline.core.states import DOCUMENT_STATES, State
from longline.core.timer import Every
from longline.core.urls.keys import url_id
from longline.pipeline.frontier import batch_removal
from longline.pipeline.frontier.batch_order import BatchOrder
from longline.pipeline.frontier.spool import spooled
from longline.pipeline.stage import OUTAGES
from longline.query.documents import Document, find_document
from longline.query.explain import Explanation, explain_each
from longline.runtime.orders import place_one
from longline.runtime.servers import Servers
from longline.state.batch_activity import any_is_busy

log = logging.getLogger("longline")

_LIFETIME = 300.0
_MOST_HOPS = 101
_OPTIONS = {"scope": "any", "max_depth": 0, "priority": 2**31 - 1, "recrawl": "never"}
_ONLY_THIS = {"sitemaps": False, "feeds": False, "detect_traps": False, "detect_mirrors": False, "archive": False}
_PASSING = (None, Reason.RETRY, Reason.DOMAIN_BUDGET)  # for a URL that is queued
_PAGE = text("""
    SELECT state, location, NOT failing AND checked_at >= clock_timestamp() - make_interval(secs => :age) AS is_fresh
    FROM pages WHERE url_id = :id
""")


def fetch_page(
    servers: Servers,
    hurry: Callable[[int], str | None],
    typed: str,
    flags: Mapping[str, Any],
    max_age: float,
    defaults: Mapping[str, Any],
    guarded: bool = False,
) -> Document:
    """`hurry` works on a batch for a moment, and says if there are no workers."""
    if flags.get("archive"):
        raise UsageError("fetch gets one page and no requisites: to archive it, crawl it with a max_depth of 0")
    document = _fetched(servers, hurry, typed, {**defaults, **flags}, max_age, guarded)
    if document.batches and (unused := sorted(READING_KEYS & flags.keys())):
        log.warning("%s had no effect: the page is read as the batch that first stored it asks", ", ".join(unused))
    return document


def _fetched(
    servers: Servers,
    hurry: Callable[[int], str | None],
    typed: str,
    flags: Mapping[str, Any],
    max_age: float,
    guarded: bool,
) -> Document:
    url, began = given_url(typed), time.monotonic()
    if max_age and (document := _stored(servers, url, max_age)):
        return document
    settings = {"max_tries": 1, **flags, **_ONLY_THIS}
    name = f"fetch {uuid.uuid4().hex[:12]}"
    order = BatchOrder(name=name, options=_OPTIONS, settings=settings, max_age=0, guarded=guarded, lifetime=_LIFETIME)
    with spooled(given_seeds([typed])) as spool:
        url = spool.first_url or url
        batch = place_one(servers, spool, order)
    try:
        _await(servers, hurry, batch, url)
        if document := _stored(servers, url, time.monotonic() - began):
            return document
        with servers.engine.connect() as connection:
            raise _failure(url, _ending(connection, servers, batch, url))
    finally:
        with suppress(*OUTAGES):  # a dispatcher removes what is left
            batch_removal.drop(servers.engine, batch)


def _await(servers: Servers, hurry: Callable[[int], str | None], batch: int, url: str) -> None:
    """It does not wait for a host that is paused or in trouble."""
    ends_at, looks = time.monotonic() + _LIFETIME, Every(0.25)
    looks()
    while time.monotonic() < ends_at:
        if trouble := hurry(batch):
            raise LonglineError(f"cannot fetch {url}: {trouble}")
        with servers.engine.connect() as connection:
            if not any_is_busy(connection, [batch]):
                return
            if (
                looks()
                and (now := _ending(connection, servers, batch, url)).state == State.QUEUED
                and now.reason not in _PASSING
            ):
                return


def _stored(servers: Servers, url: str, max_age: float) -> Document | None:
    """If the URL and each of its redirects answered well within that time."""
    key = url_id(url)
    with servers.engine.connect() as connection:
        for _ in range(_MOST_HOPS):
            page = connection.execute(_PAGE, {"id": key, "age": max_age}).first()
            if page and page.is_fresh and page.state in DOCUMENT_STATES:
                return find_document(connection, servers.settings().storage, key)
            if not (page and page.is_fresh and page.location):
                break
            key = page.location
    return None


def _ending(connection: Connection, servers: Servers, batch: int, url: str) -> Explanation:
    """Of the URL at which the redirects have ended so far."""
    for _ in range(_MOST_HOPS):
        found = next(explain_each(connection, {url_id(url): url}, servers.settings(), [batch]))
        if found.state != State.REDIRECTED or not found.redirects_to:
            break
        url = found.redirects_to
    return found


def _failure(url: str, end: Explanation) -> NotFetched:
    where = url if url_id(end.url) == url_id(url) else f"{url}, which redirects to {end.url}"
    if end.state in DOCUMENT_STATES:
        return NotFetched(f"cannot fetch {where}: {end.rule}; its stored copy stays", State.FAILED)
    if end.state == State.REDIRECTED:
        return NotFetched(f"cannot fetch {url}: its redirects run in a circle", Reason.TOO_MANY_REDIRECTS)
    reason = end.reason or end.state
    cause = end.rule or meaning_of(reason) or f"its turn has not come; the next is at {end.next_visit}"
    return NotFetched(f"cannot fetch {where}: {reason} ({cause})", reason)
