"""Where imported captures go in a page's history."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from archives.made import HTML, page_of, record, response
from pipeline.archive import query, story
from pipeline.imported import DATES, all_of, history_of, noon
from pipeline.rig import verdict

from longline.testweb import Reply

NOT_MODIFIED = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"
SAME_PAYLOAD = "http://netpreserve.org/warc/1.1/revisit/identical-payload-digest"


def chain(crawler, url):
    return [(one.fetched_at, one.superseded_at, one.changed) for one in crawler.history(url)]


def field_of(made, name):
    return next(line for line in made.split(b"\r\n") if line.startswith(name.encode())).split(b": ")[1].decode()


def test_every_order_of_imports_gives_the_same_history(crawler, take, origin):
    orders = list(itertools.permutations(range(4)))
    texts = [[first, first, story(), story()] for first in (story() for _ in orders)]
    for turn in range(4):
        captures = ((f"{origin}/{page}", order[turn], texts[page]) for page, order in enumerate(orders))
        take(*(response(url, DATES[which], page_of(own[which])) for url, which, own in captures))
    times = [*map(noon, DATES), None]
    for page, own in enumerate(texts):
        url = f"{origin}/{page}"
        assert chain(crawler, url) == list(zip(times, times[1:], [True, False, True, True], strict=False))
        assert [own[n].split()[0] in crawler.document(url, at=noon(DATES[n])).text for n in range(4)] == [True] * 4
        assert own[3].split()[0] in crawler.document(url).text
        assert crawler.why(url).checked_at == noon(DATES[3])


def test_one_file_in_any_order_is_stored_by_date(crawler, take, origin):
    report = take(*(response(origin + "/", date) for date in (DATES[2], DATES[0], DATES[3], DATES[1])))
    assert (report.present, report.older) == (4, 0)
    assert [one.fetched_at for one in crawler.history(origin + "/")] == list(map(noon, DATES))
    assert [run.counts for run in crawler.batch(report.batch).runs()] == [
        {"new": 1, "changed": 3, "unchanged": 0, "gone": 0, "failed": 0}
    ]


def test_an_older_capture_changes_neither_the_document_nor_the_feed(crawler, crawl, take, site):
    site.route("/", Reply(page_of(), headers=[HTML]))
    crawl(site.url())
    before, changes = crawler.document(site.url()), crawler.changes()
    list(changes)
    report = take(response(site.url(), DATES[0]), response(site.url(), DATES[1], b"", "410 Gone"))
    assert (report.present, report.older) == (0, 2)
    assert replace(crawler.document(site.url()), batches=before.batches) == before
    assert list(crawler.changes(since=changes.cursor)) == []
    assert [one.state for one in crawler.history(site.url())] == ["stored", "gone", "stored"]
    assert crawler.history(site.url())[1].superseded_at == before.fetched_at
    assert [one.url for one in crawler.batch(report.batch).documents()] == [site.url()]
    assert [one.op for one in crawler.batch(report.batch).changes()] == ["upsert"]


def test_a_capture_between_two_versions_decides_anew_whether_the_second_was_a_change(crawler, take, origin):
    first, second = page_of(), page_of()
    take(response(origin + "/", DATES[0], first), response(origin + "/", DATES[2], second))
    query(crawler, f"UPDATE versions SET was_changed = true WHERE url = '{origin}/'")  # as reprocess does
    take(response(origin + "/", DATES[1], second))
    assert [one.changed for one in crawler.history(origin + "/")] == [True, True, False]


def test_a_version_that_a_later_304_confirmed_is_not_replaced(crawler, take, origin, tmp_path):
    url, text, other = origin + "/", story(), story()
    report = take(response(url, DATES[0], page_of(text)), response(url, DATES[2], b"", "304 Not Modified", ()))
    assert (report.present, report.confirmations) == (1, 1)
    assert crawler.why(url).checked_at == noon(DATES[2])

    assert take(response(url, DATES[1], page_of(other))).older == 1
    assert chain(crawler, url) == [(noon(DATES[0]), None, True), (noon(DATES[1]), noon(DATES[2]), True)]
    assert crawler.history(url)[0].confirmed_at == noon(DATES[2])
    for at, expected in (
        (None, text),
        (DATES[0] + "T18:00Z", text),
        (DATES[1] + "T18:00Z", other),
        (DATES[2] + "T18:00Z", text),
    ):
        assert expected.split()[0] in crawler.document(url, at=at).text
        if at:
            [listed] = crawler.documents(host=origin.removeprefix("http://"), at=at)
            assert expected.split()[0] in listed.text

    assert take(response(url, DATES[3])).present == 1
    assert [one.superseded_at for one in crawler.history(url)] == [noon(DATES[3]), noon(DATES[2]), None]


def test_a_304_confirms_only_a_version_that_it_can_be_for(crawler, take, origin):
    tagged = [HTML, ("ETag", '"one"')]
    report = take(
        record("revisit", origin + "/a", DATES[1], Profile=NOT_MODIFIED),
        response(origin + "/a", DATES[0], headers=tagged),
        response(origin + "/a", DATES[2], b"", "304 Not Modified", [("ETag", 'W/"one"')]),
        response(origin + "/a", DATES[3], b"", "304 Not Modified", [("ETag", '"two"')]),
        response(origin + "/a", DATES[0] + "T01:00:00Z", b"", "304 Not Modified", ()),
        response(origin + "/unknown", DATES[1], b"", "304 Not Modified", ()),
    )
    assert (report.present, report.confirmations, report.left_out) == (1, 2, {"nothing_to_confirm": 3})
    assert [one.confirmed_at for one in crawler.history(origin + "/a")] == [noon(DATES[2])]
    assert verdict(crawler, origin + "/unknown") == ("unknown", None)


def test_captures_of_one_second_keep_the_order_of_their_file(crawler, take, origin):
    first, second = story(), story()
    records = [response(origin + "/", DATES[0], page_of(text)) for text in (first, first, second, first)]
    report = take(*records)
    assert (report.present, report.known) == (3, 1)
    history = crawler.history(origin + "/")
    assert [first.split()[0] in one.document.text for one in history] == [True, False, True]
    assert [one.superseded_at for one in history] == [history[1].fetched_at, history[2].fetched_at, None]
    assert {one.fetched_at.replace(microsecond=0) for one in history} == {noon(DATES[0])}

    assert take(*records).known == 4
    assert take(records[2]).known == 1
    assert take(response(origin + "/", DATES[0])).present == 1
    assert len(crawler.history(origin + "/")) == 4


def test_failures_replace_a_document_only_as_those_of_a_crawl_do(crawler, take, origin):
    def failure(path, date, status):
        return response(origin + path, date, b"no", status)

    records = [response(origin + path, DATES[0]) for path in ("/404", "/404s", "/410", "/503", "/cut", "/moved")]
    records += [failure("/404", DATES[1], "404 Not Found"), failure("/410", DATES[1], "410 Gone")]
    records += [failure("/404s", date, "404 Not Found") for date in DATES[1:3]]
    records += [failure("/503", DATES[1], "503 Unavailable"), failure("/never", DATES[1], "403 Forbidden")]
    records += [response(origin + "/cut", DATES[1], Truncated="disconnect")]
    records += [response(origin + "/moved", DATES[1], b"", "301 Moved", [("Location", "/404")])]
    report = take(*records, name=origin)
    assert report.held_back == 4
    states = {one.url.removeprefix(origin): one.state for one in crawler.batch(origin).urls()}
    assert states == dict.fromkeys(["/404", "/503", "/cut"], "stored") | {
        "/404s": "gone",
        "/410": "gone",
        "/moved": "redirected",
        "/never": "failed",
    }
    assert "the last visit failed (http_404" in crawler.why(origin + "/404").rule
    assert crawler.why(origin + "/moved").redirects_to == origin + "/404"

    before = all_of(crawler)
    assert take(*reversed(records), name=origin).known == len(records)  # or a 404 would be taken for a second one
    assert all_of(crawler) == before


def test_a_retry_and_a_cookie_check_in_the_same_second_do_not_hide_the_page(crawler, take, origin):
    take(
        response(origin + "/a", DATES[0], b"busy", "503 Unavailable"),
        response(origin + "/a", DATES[0]),
        response(origin + "/b", DATES[0], b"", "302 Found", [("Location", "/b")]),
        response(origin + "/b", DATES[0]),
        response(origin + "/b?utm_source=x", DATES[1], b"", "301 Moved", [("Location", "/b")]),
    )
    for path in ("/a", "/b"):
        assert [one.state for one in crawler.history(origin + path)] == ["stored"]
        assert (crawler.why(origin + path).state, crawler.why(origin + path).rule) == ("stored", None)


def test_an_old_capture_stands_in_for_a_site_that_is_dead_but_not_for_a_page_that_says_noindex(
    crawler, crawl, take, site
):
    site.route("/dead", Reply.raw(b"no HTTP at all"))
    site.route("/hidden", Reply(page_of(head='<meta name="robots" content="noindex">'), headers=[HTML]))
    crawl(site.url("/dead"), site.url("/hidden"))
    report = take(response(site.url("/dead"), DATES[0]), response(site.url("/hidden"), DATES[0]))
    assert (report.present, report.older) == (1, 1)
    assert crawler.document(site.url("/dead")).fetched_at == noon(DATES[0])
    assert crawler.document(site.url("/hidden")) is None
    assert crawler.document(site.url("/hidden"), at=DATES[1]).fetched_at == noon(DATES[0])


def test_noindex_is_a_version_of_its_own_date(crawler, take, origin):
    hidden = response(origin + "/", DATES[1], page_of(head='<meta name="robots" content="noindex">'))
    assert take(hidden).left_out == {"noindex": 1}
    assert take(response(origin + "/", DATES[0]), hidden).older == 1
    assert chain(crawler, origin + "/") == [(noon(DATES[0]), noon(DATES[1]), True), (noon(DATES[1]), None, True)]
    assert verdict(crawler, origin + "/") == ("skipped", "noindex")


def test_a_date_in_the_future_is_left_out_unless_a_clock_was_only_a_little_ahead(crawler, take, origin):
    soon = datetime.now(UTC) + timedelta(seconds=0.5)
    report = take(response(origin + "/a", "2999-01-01"), response(origin + "/b", soon.isoformat()))
    assert (report.present, report.left_out) == (1, {"future": 1})
    assert crawler.document(origin + "/b").fetched_at == soon <= datetime.now(UTC)


@pytest.mark.parametrize("apart", ["one file", "an earlier import"])
def test_a_revisit_finds_its_original_by_whatever_it_names(crawler, take, origin, apart):
    text, style = story(), b"p { color: %s }" % story().encode()
    original = response(origin + "/first", DATES[1], page_of(text), gzip=False)
    sheet = response(origin + "/a.css", DATES[1], style, headers=[("Content-Type", "text/css")], gzip=False)
    digest, head = field_of(original, "WARC-Payload-Digest"), ("200 OK", [HTML, ("Content-Encoding", "br")])

    def revisit(path, date, http, **fields):
        return record("revisit", origin + path, date, http=http, gzip=False, Profile=SAME_PAYLOAD, **fields)

    by_date = {"Refers_To_Target_URI": f"<{origin}/first>", "Refers_To_Date": field_of(original, "WARC-Date")}
    revisits = [
        revisit("/by-digest", DATES[0], head, Payload_Digest=digest),
        revisit("/by-date", DATES[2], head, Payload_Digest="sha512:unknown", **by_date),
        revisit("/first", DATES[2], None, Payload_Digest=digest),
        revisit("/b.css", DATES[2], None, Payload_Digest=field_of(sheet, "WARC-Payload-Digest")),
        revisit("/moved", DATES[2], ("301 Moved", [("Location", "/first")]), Payload_Digest="sha1:" + "B" * 32),
        revisit("/orphan", DATES[2], head, Payload_Digest="sha1:" + "B" * 32),
    ]
    if apart == "one file":
        report = take(*revisits, original, sheet)
    else:
        take(original, sheet)
        report = take(*revisits)
    assert report.left_out == {"no_original": 1}
    assert [one.changed for one in crawler.history(origin + "/first")] == [True, False]
    for path in ("/by-digest", "/by-date", "/first"):
        assert crawler.history(origin + path)[-1].document.body == page_of(text)
    assert verdict(crawler, origin + "/by-date") == ("duplicate", "exact_duplicate")
    assert crawler.why(origin + "/b.css").state == "stored"
    assert crawler.why(origin + "/moved").redirects_to == origin + "/first"


def test_a_large_import_is_stored_in_rounds_with_the_same_result(crawler, take, origin, monkeypatch):
    def records():
        bodies = [page_of(f"{story()} {origin}") for _ in range(70)]
        last = response(f"{origin}/69", DATES[0], bodies[69], gzip=False)
        early = response(f"{origin}/0", DATES[0], bodies[0], gzip=False)
        named = {"gzip": False, "Profile": SAME_PAYLOAD}
        yield record("revisit", f"{origin}/69", DATES[1], Payload_Digest=field_of(last, "WARC-Payload-Digest"), **named)
        yield response(f"{origin}/68", DATES[1], b"", "304 Not Modified", (), gzip=False)
        yield early
        yield from (response(f"{origin}/{n}", DATES[0], bodies[n], gzip=False) for n in range(1, 69))
        yield last
        yield record("revisit", f"{origin}/0", DATES[1], Payload_Digest=field_of(early, "WARC-Payload-Digest"), **named)

    monkeypatch.setattr("longline.runtime.archive_import.ROUND_BYTES", 5000)
    report = take(*records())
    assert (report.present, report.confirmations, report.left_out) == (72, 1, {})
    assert [len(history_of(crawler, f"{origin}/{n}")) for n in (0, 1, 68, 69)] == [2, 1, 1, 2]


def test_a_file_that_comes_with_every_page_keeps_each_capture_in_order(crawler, take, origin):
    def sheet(date, text):
        return response(origin + "/a.css", date, f"{origin} {text}".encode(), headers=[("Content-Type", "text/css")])

    unchanged = response(origin + "/a.css", DATES[3], b"", "304 Not Modified", ())
    report = take(sheet(DATES[0], 1), sheet(DATES[0], 1), response(origin, DATES[1]), sheet(DATES[2], 2), unchanged)
    assert (report.files, report.known, report.present) == (3, 1, 1)
    assert take(sheet(DATES[1], 3)).files == 1
    ends = query(crawler, f"SELECT superseded_at FROM versions WHERE url = '{origin}/a.css' ORDER BY fetched_at")
    assert [end for (end,) in ends] == [noon(DATES[1]), noon(DATES[2]), None]
