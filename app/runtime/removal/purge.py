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
from longline.runtime.removal.erasure import CHUNK, WAVE, PurgeReport, erase
from longline.runtime.removal.requisite_removal import Erased, forecast_unneeded
from longline.state import publications, requisites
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
        tables = publications.destinations(connection)
    waves: Waves = (lambda: iter([[named]])) if match is None else _matching(engine, named, match)
    expected = replace(forecast(engine, waves), tables=tables)
    if not (expected.urls or expected.requisites or (is_feed and match is None)):
        lack = f"knows no URL that matches {match!r}" if match else f"does not know {one_line(url_or_host or '', 200)}"
        raise LonglineError(f"nothing to purge: the corpus {lack}")
    if dry_run:
        return expected
    announce(expected)
    return replace(erase(engine, settings, waves(), feeds), batches=expected.batches, tables=tables)


def forecast(engine: Engine, waves: Waves, *, with_requisites: bool = True) -> PurgeReport:
    urls = versions = 0
    batches, spans = Counter[str](), list[tuple[str, str]]()
    with engine.connect() as connection:
        archives = with_requisites and requisites.any_exist(connection)
    for one in (one for wave in waves() for one in wave):
        spans += one.spans if archives else ()
        covers = one.covers("url_id")
        with engine.connect() as connection:
            counts = text(f"""
                SELECT (SELECT count(*) FROM urls WHERE {one.covers("id")}),
                       (SELECT count(*) FROM versions WHERE {covers} AND state IS DISTINCT FROM 'requisite')
            """)
            holders = text(f"""
                SELECT name, count(*) FROM members JOIN batches ON id = batch_id
                WHERE {covers} AND (reached OR state = 'queued') AND reason IS DISTINCT FROM 'purged'
                  AND expires_at IS NULL GROUP BY id ORDER BY id
            """)
            known, kept = connection.execute(counts, one.parameters).one()
            batches.update(dict(connection.execute(holders, one.parameters).all()))
        urls, versions = urls + known, versions + kept
    gone = _forecast_requisites(engine, spans) if spans else Erased()
    versions += gone.versions
    return PurgeReport(
        urls=urls, versions=versions, files=0, bytes_freed=0, batches=dict(batches), requisites=gone.requisites
    )


def _forecast_requisites(engine: Engine, spans: Sequence[tuple[str, str]]) -> Erased:
    """The spans are one host, or else single ids."""
    (first, last), ids = spans[0], "(SELECT unnest(CAST(:ids AS uuid[])))"
    covered = f"IN {ids}" if first == last else "BETWEEN :first AND :last"
    choice = {"first": first, "last": last, "ids": as_array(one for one, _ in spans)}
    with engine.connect() as connection:
        return forecast_unneeded(connection, f"u.user_id {covered}", choice, f"url_id {covered}")


def _named(connection: Connection, typed: str) -> tuple[Purge, list[str]]:
    """A name alone is a host. With the ids that a URL has as a sitemap or feed."""
    urls = meant_urls(connection, typed)
    if any(mark in typed for mark in "/\\?#"):
        ids = set(map(url_id, urls))
        return Purge.of_urls(ids | requisites.with_urls_of(connection, ids).keys()), list(map(feed_id, urls))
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
        known = text(f"""
            SELECT id, url, ARRAY(SELECT CAST(url_id AS text) FROM requisites WHERE page_id = id) AS others
            FROM urls WHERE {among.covers("id")}
            UNION ALL SELECT page_id, url, ARRAY[CAST(url_id AS text)] FROM requisites
            WHERE {among.covers("url_id")} AND NOT EXISTS (SELECT FROM urls WHERE id = page_id) ORDER BY 1
        """)
        rows = (row for row in stream(engine, known, among.parameters) if matches(row.url))
        groups = ([row.id, *(one.replace("-", "") for one in row.others)] for row in rows)
        while wave := list(islice(groups, WAVE)):  # a requisite must be in one purge with its URL's id as a page
            parts = (wave[start : start + CHUNK] for start in range(0, len(wave), CHUNK))
            yield [Purge.of_urls({one for group in part for one in group}) for part in parts]

    return waves
