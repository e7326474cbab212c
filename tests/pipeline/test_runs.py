"""Runs and their counts, the one meaning of done, and a batch's own change feed."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from pipeline.in_process import command, json_rows
from pipeline.rig import fetched, free_port, longline, page, paths, tree, verdict

from longline.testweb import Reply, html
from longline.testweb.generated import article


def counts(batch):
    return [(run.kind, run.ending, {name: n for name, n in run.counts.items() if n}) for run in batch.runs()]


def edited(site, name, ending="", links=()):
    return html(name, f"{article(site.host + name, 150)} {ending}", links)


def applied(copy, changes):
    for change in changes:
        if change.op == "upsert":
            copy[change.id] = change.document.text
        else:
            copy.pop(change.id, None)
    return changes.cursor


def test_each_run_counts_what_became_of_its_pages(crawl, crawler, site):
    others = ["/same", "/edited", "/gone", "/broken", "/missing", "/moved"]
    site.route("/", edited(site, "home", links=others))
    for target in others[:4]:
        site.route(target, edited(site, target))
    site.route("/moved", Reply.redirect("/same"))
    batch = crawl(site.url(), max_tries=1)
    site.route("/edited", edited(site, "/edited", "More was added.", ["/added"]))
    site.route("/added", page())
    site.route("/gone", Reply(status=410))
    site.route("/broken", Reply(status=501))
    assert batch.recrawl() == 7 and not batch.progress().done
    assert batch.wait(120) and batch.progress().done
    site.route("/broken", edited(site, "/broken"))
    site.route("/missing", page())
    assert batch.retry() == 2 and batch.wait(120)
    assert counts(batch) == [
        ("enqueue", "done", {"new": 5, "failed": 1}),
        ("recrawl", "done", {"new": 1, "changed": 1, "unchanged": 2, "gone": 1, "failed": 2}),
        ("retry", "done", {"new": 1, "unchanged": 1}),
    ]
    assert all(run.started_at < run.ended_at for run in batch.runs())


def test_a_schedule_makes_a_run_of_each_round(crawler, site):
    tree(site, 3)
    batch = crawler.enqueue(site.url(), recrawl="4s")
    try:
        while len(batch.runs()) < 4:
            assert not batch.wait(0.5) and len(fetched(site)) < 60
    finally:
        batch.cancel()
    assert counts(batch)[:2] == [("enqueue", "done", {"new": 3}), ("scheduled", "done", {"unchanged": 3})]


def test_wait_done_and_status_agree_on_a_dead_seed(crawl, data, site):
    site.route("/", page())
    batch = crawl(site.url(), f"http://127.3.0.1:{free_port()}/")
    [status] = json_rows("status", "--json", "--data", data)
    assert (batch.progress().done, batch.progress().queued) == (True, 1)
    assert next(one["state"] for one in status["batches"] if one["name"] == batch.name) == "done"
    assert counts(batch) == [("enqueue", "done", {"new": 1, "failed": 1})]
    report = command("report", "--batch", batch.name, "-o", "-", "--data", data).stdout
    assert "http://127.3.0.1:" in report.partition("Dead seeds")[2].partition("</section>")[0]
    batch.cancel()


def test_a_refresh_in_which_all_failed_says_so(site, tmp_path):
    targets, options = tree(site, 2), ("--delay", 0, "--set", "max_tries=1", "--data", tmp_path)
    assert (
        "This run: 2 new, 0 changed, 0 unchanged, 0 gone, 0 failed." in longline("crawl", site.url(), *options).stdout
    )
    for target in targets:
        site.route(target, Reply(status=500))
    refresh = longline("crawl", site.url(), "--max-age", 0, *options)
    assert (refresh.returncode, "Finished" in refresh.stdout) == (0, False)
    assert refresh.stdout.startswith("Every page failed") and "0 unchanged, 0 gone, 2 failed." in refresh.stdout
    assert f"{site.url('/p1')}: the last visit failed (http_500" in refresh.stdout
    assert len(json_rows("urls", "--state", "failing", "--json", "--data", tmp_path)) == 2


def test_a_cron_rule_keeps_its_time_zone(crawl, data, site):
    site.route("/", page())
    batch = crawl(site.url(), recrawl="CRON_TZ=Asia/Kolkata 15 3 29 2 *")
    shown = batch.describe()
    due = shown["next_run_at"].astimezone(ZoneInfo("Asia/Kolkata"))
    assert (shown["recrawl"], f"{due:%m-%d %H:%M}") == ("15 3 29 2 * Asia/Kolkata", "02-29 03:15")
    assert due > datetime.now(UTC) and "next run" in command("batches", "show", batch.name, "--data", data).stdout


def test_a_recrawl_serves_every_batch_that_holds_the_page(crawl, site):
    site.route("/", edited(site, "home"))
    older, newer = (crawl(site.url(), name=f"{name} {site.host}") for name in ("older", "newer"))
    site.route("/", edited(site, "home", "With news.", ["/news"]))
    site.route("/news", page())
    assert newer.recrawl() == 1 and newer.wait(120) and older.wait(120)
    assert paths(older, site) == paths(newer, site) == ["/", "/news"]
    assert fetched(site) == ["/", "/", "/news"]
    assert counts(older)[-1] == counts(newer)[-1] == ("recrawl", "done", {"new": 1, "changed": 1})


def test_a_new_exclude_takes_pages_out_of_that_batch_only(crawl, crawler, site):
    tree(site, 3)
    batch, other = (crawl(site.url(), name=f"{name} {site.host}") for name in ("narrowed", "other"))
    cursor = applied({}, batch.changes())
    crawl(name=batch.name, exclude="p2$", max_age=0)
    assert (paths(batch, site), paths(other, site)) == (["/", "/p1"], ["/", "/p1", "/p2"])
    assert fetched(site).count("/p2") == 1
    assert [(one.url, one.reason) for one in batch.urls(state="skipped")] == [(site.url("/p2"), "exclude")]
    assert [(one.op, one.url, one.reason) for one in batch.changes(cursor)] == [
        ("delete", site.url("/p2"), "left_batch")
    ]
    crawl(name=batch.name, exclude=[])
    assert (paths(batch, site), verdict(crawler, site.url("/p2"))) == (["/", "/p1", "/p2"], ("stored", None))


def test_a_batchs_feed_keeps_an_exact_copy_of_its_documents(crawl, crawler, data, site):
    shared, copy, cursor = page(words=200), {}, 0
    site.route("/original", shared)
    site.route("/copy", shared)
    site.route("/copy2", shared)
    for target in ("/theirs", "/both"):
        site.route(target, edited(site, target))

    def follow():
        nonlocal cursor
        assert batch.wait(120)
        cursor = applied(copy, batch.changes(cursor))
        assert copy == {document.id: document.text for document in batch.documents()}
        assert applied(anew := {}, batch.changes()) and anew == copy
        return paths(batch, site)

    other = crawl(*map(site.url, ("/original", "/theirs", "/both")))
    batch = crawl(site.url("/copy"), name=site.host + " feed")
    assert follow() == ["/copy"]
    crawl(site.url("/both"), site.url("/copy2"), name=batch.name)
    assert follow() == ["/both", "/copy"]
    for target in ("/theirs", "/both"):
        site.route(target, edited(site, target, "It was edited."))
    assert other.recrawl() and other.wait(120)
    assert [change.url for change in batch.changes(cursor)] == [site.url("/both")]
    exported = json_rows("export", "--since", cursor, "--batch", batch.name, "--data", data)
    assert [row["url"] for row in exported] == [site.url("/both")]
    crawler.purge(site.url("/copy"))
    assert follow() == ["/both", "/copy2"]
    crawl(site.url("/original"), name=batch.name)
    assert follow() == ["/both", "/original"]
