"""A page with every kind of visit in its history, for the tests of archives."""

import gzip
from dataclasses import dataclass
from datetime import UTC, datetime

import brotli
from pipeline.archive import query, refetch, story
from pipeline.rig import wait_until

from longline.core.urls.keys import url_id
from longline.testweb import Reply, html

_CODINGS = {"identity": bytes, "gzip": gzip.compress, "br": brotli.compress}


@dataclass
class Visit:
    at: datetime
    record: str  # its type in an export of every capture
    status: int  # as it must replay
    body: bytes


def coded(body, coding="identity"):
    headers = [("Content-Type", "text/html; charset=utf-8"), ("ETag", '"tea"')]
    return Reply(_CODINGS[coding](body), headers=headers + [("Content-Encoding", coding)] * (coding != "identity"))


def last_capture(crawler, url):
    both = "(SELECT url_id, fetched_at FROM versions UNION SELECT url_id, fetched_at FROM confirmations) captures"
    return query(crawler, f"SELECT max(fetched_at) FROM {both} WHERE url_id = '{url_id(url)}'")[0][0]


def eventful_history(crawler, crawl, site, outside, *, a_second_apart=False):
    """The visits of the site's home page. Its first body was stored before, for `outside` and in another coding."""
    text = story(200)
    first, second = html("Tea", text).body, html("Tea", f"{text} {story(40)}").body
    outside.route("/", coded(first, "br"))
    crawl(outside.url())
    site.route("/", coded(first, "gzip"))
    batch = crawl(site.url())
    visits = [Visit(last_capture(crawler, site.url()), "response", 200, first)]
    for reply, record, status, body in (
        (Reply(status=304), "revisit", 200, first),
        (coded(second, "gzip"), "response", 200, second),
        (coded(second), "revisit", 200, second),
        (coded(first, "br"), "revisit", 200, first),
        (Reply(status=304), "revisit", 200, first),
        (Reply(b"Gone", 410), "response", 410, b"Gone"),
    ):
        if a_second_apart:
            wait_until(lambda: datetime.now(UTC).replace(microsecond=0) > visits[-1].at)
        refetch(crawler, batch, site, {"/": reply})
        visits.append(Visit(last_capture(crawler, site.url()), record, status, body))
    assert len({visit.at for visit in visits}) == len(visits)
    return visits
