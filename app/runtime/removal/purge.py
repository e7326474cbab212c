"""Finds what a user asks to purge: a URL, a host, or the URLs that match a pattern."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.core.urls.keys import feed_id, url_id
from longline.query.url_lookup import meant_urls
from longline.runtime.removal.erasure import WAVE, PurgeReport, erase, in_chunks
from longline.state.db.engine import as_array, stream
from longline.state.purges import Purge

Waves = Callable[[], Iterator[Sequence[Purge]]]

_EVERYTHING = Purge("0" * 32, "f" * 32)
_FEEDS_KNOWN = text("SELECT EXISTS (SELECT FROM listings WHERE url_id = ANY(CAST(:feeds AS uuid[])))")


def purge(
    engine: Engine,
    settings: Settings,
    url_or_host: str | None,
    match: str | None = None,
    *,
    dry_run: bool = False,
    announce: Callable[[PurgeReport], None] = lambda _: None,
) -> PurgeReport:
    """`announce` hears what is about to be erased. With both, `match` chooses among the host's URLs."""
    if url_or_host is None and match is None:
        raise UsageError("name a URL or a host to purge, or give a pattern to match")
    with engine.connect() as connection:
        named, feeds = (_EVERYTHING, []) if url_or_host is None else _named(connection, url_or_host)
        is_feed = connection.scalar(_FEEDS_KNOWN, {"feeds": as_array(feeds)})
    waves: Waves = (lambda: iter([[named]])) if match is None else _matching(engine, named, match)
    expected = forecast(engine, waves)
    if not (expected.urls or (is_feed and match is None)):
        lack = f"knows no URL that matches {match!r}" if match else f"does not know {one_line(url_or_host or '', 200)}"
        raise LonglineError(f"nothing to purge: the corpus {lack}")
    if dry_run:
        return expected
    announce(expected)
    return replace(erase(engine, settings, waves(), feeds), batches=expected.batches)


def forecast(engine: Engine, waves: Waves) -> PurgeReport:
    urls = versions = 0
    batches = Counter[str]()
    for one in (one for wave in waves() for one in wave):
        covers = one.covers("url_id")
        with engine.connect() as connection:
            counts = text(f"""
                SELECT (SELECT count(*) FROM urls WHERE {one.covers("id")}),
                       (SELECT count(*) FROM versions WHERE {covers})
            """)
            holders = text(f"""
                SELECT name, count(*) FROM members JOIN batches ON id = batch_id
                WHERE {covers} AND (reached OR state = 'queued') AND reason IS DISTINCT FROM 'purged'
                  AND expires_at IS NULL GROUP BY id ORDER BY id
            """)
            known, kept = connection.execute(counts, one.parameters).one()
            batches.update(dict(connection.execute(holders, one.parameters).all()))
        urls, versions = urls + known, versions + kept
    return PurgeReport(urls=urls, versions=versions, files=0, bytes_freed=0, batches=dict(batches))


def _named(connection: Connection, typed: str) -> tuple[Purge, list[str]]:
    """A name alone is a host. With the ids that a URL has as a sitemap or feed."""
    urls = meant_urls(connection, typed)
    if any(mark in typed for mark in "/\\?#"):
        return Purge.of_urls(set(map(url_id, urls))), list(map(feed_id, urls))
    if ":" in typed.rpartition("]")[2]:
        raise UsageError(f"a host is purged on all its ports: give it without one, or give a whole URL: {urls[-1]}")
    host = url_id(urls[0])[:16]
    return Purge(host + "0" * 16, host + "f" * 16), []


def _matching(engine: Engine, among: Purge, pattern: str) -> Waves:
    """As --exclude matches: anywhere in the URL, by Python's rules."""
    try:
        matches = re.compile(pattern).search
    except re.error as error:
        raise UsageError(f"bad regular expression {pattern!r}: {error}") from None
    if matches(""):
        raise UsageError(f"the pattern {pattern!r} matches every URL: if that is meant, give `.`")

    def waves() -> Iterator[Sequence[Purge]]:
        rows = stream(
            engine, text(f"SELECT id, url FROM urls WHERE {among.covers('id')} ORDER BY id"), among.parameters
        )
        ids = (row.id for row in rows if matches(row.url))
        while wave := list(islice(ids, WAVE)):
            yield in_chunks(wave, bars=True)

    return waves
