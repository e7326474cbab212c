"""A host's bad day changes nothing, and its real changes get through."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from pipeline.crawled_site import Crawled
from pipeline.rig import longline

from longline.testweb import Reply
from longline.testweb.outages import OUTAGES, Page, html, redirect
from longline.testweb.prose import article

NOINDEX = '<meta name="robots" content="noindex">'


@pytest.fixture
def crawled(crawler, new_site):
    return lambda pages=12, **options: Crawled(new_site(), pages, **options).start(crawler)


def feed_since(crawler, cursor):
    changes = crawler.changes(cursor)
    return [change.url for change in changes], changes.cursor


@pytest.mark.parametrize("outage", [name for name in OUTAGES if "503" not in name])
def test_good_copies_stand_through_an_outage_and_all_is_fetched_after_it(crawler, crawled, outage):
    own = crawled()
    good, (_, cursor) = own.texts(), feed_since(crawler, 0)
    own.break_down(OUTAGES[outage])
    for _ in range(2):
        own.recrawl()
        own.skip_waits()
    assert (own.texts(), feed_since(crawler, cursor)[0]) == (good, [])
    assert len(own.standing()) == 1
    hidden = own.leaves[1]
    assert "behind a wall" in own.why(hidden).notes[-1]
    assert len(crawler.history(own.site.url(hidden))) == 1

    own.recover()
    own.pages[hidden].text += " And news."
    own.skip_waits()
    assert own.is_stored_as_served()
    assert (own.standing(), own.why(hidden).rule) == ([], None)
    assert feed_since(crawler, cursor)[0] == [own.site.url(hidden)]


@pytest.mark.parametrize("outage", OUTAGES)
def test_a_wall_holds_from_its_first_page(crawled, outage):
    own = crawled()
    good = own.texts()
    own.break_down(OUTAGES[outage])
    own.recrawl(own.leaves[1])
    own.skip_waits()
    assert own.texts() == good
    assert own.standing()


def test_an_outage_of_one_request_is_not_believed(crawled):
    own = crawled()
    replies = iter([html("Hetkinen", "<p>Ei nyt juuri onnistu.</p>")])
    own.break_down(lambda *_: next(replies, None))
    own.recrawl()
    assert own.is_stored_as_served()
    assert len(own.site.log) == len(own.pages) + 1


def test_a_host_behind_a_wall_gets_only_probes_until_it_is_asked_for(crawled):
    own = crawled(100)
    own.break_down(OUTAGES["notice"])
    own.recrawl()
    assert len(own.site.log) < 50
    own.skip_waits()
    assert 1 <= len(own.site.log) <= 6
    own.again(max_age=0)
    assert 1 <= len(own.site.log) <= 6
    own.recover()
    own.again(max_age=0)
    assert set(own.site.targets()) >= own.pages.keys()
    assert own.is_stored_as_served()


def test_a_wall_round_one_part_lets_the_changes_of_the_rest_through(crawled):
    own = crawled(40)
    own.break_down(OUTAGES["login for a part"])
    own.recrawl()
    own.pages[own.leaves[0]] = Page("New", article("new", 20))
    own.recrawl(own.leaves[0])
    assert own.is_stored_as_served()
    assert "a login is wanted" in own.why(own.leaves[1]).rule


def test_the_only_page_of_a_host_outlasts_a_notice_but_may_be_rewritten(crawled):
    own = crawled(1)
    own.break_down(OUTAGES["notice"])
    own.recrawl()
    assert own.is_stored_as_served()
    own.recover()
    own.pages["/"] = Page("Other", article("other", 100))
    own.recrawl()
    assert own.is_stored_as_served()


def _move_all(own):
    for number, target in enumerate(own.leaves):
        own.pages[f"/?id={number}"] = own.pages.pop(target)
        own.replies[target] = redirect(f"/?id={number}", 302)


def _move_away(own):
    for number, target in enumerate(own.leaves):
        own.replies[target] = redirect(f"http://new.invalid/{number}", 301)
        del own.pages[target]


def _remove_all(own):
    for target in own.leaves:
        own.replies[target] = Reply(b"", 410)
        del own.pages[target]


def _merge_two(own):
    for target in own.leaves[:2]:
        own.replies[target] = redirect("/", 301)
        del own.pages[target]


def _make_one_private(own):
    own.replies[own.leaves[0]] = redirect("/login")
    own.replies["/login"] = OUTAGES["login"](own, "/login")
    del own.pages[own.leaves[0]]


REAL_CHANGES = {
    "redesign": lambda own: setattr(own, "design", "bold"),
    "all rewritten": lambda own: own.pages.update({one: Page(one, article(one, 150)) for one in own.pages}),
    "all cut short": lambda own: own.pages.update({one: Page(one, article(one, 12)) for one in own.pages}),
    "one cut short": lambda own: own.pages.update({own.leaves[-1]: Page("Sold", "This one has been sold.")}),
    "noindex on all": lambda own: [setattr(page, "head", NOINDEX) for page in own.pages.values()],
    "all moved": _move_all,
    "all moved to another host": _move_away,
    "all 410": _remove_all,
    "two merged": _merge_two,
    "one made private": _make_one_private,
}


@pytest.mark.parametrize("change", REAL_CHANGES)
def test_a_real_change_gets_through_in_the_same_crawl(crawled, change):
    own = crawled()
    REAL_CHANGES[change](own)
    own.again(max_age=0)
    assert own.is_stored_as_served(), [own.why(target) for target in own.replies]
    assert own.standing() == []
    assert len(own.site.log) <= 2 * 12 + 2


@pytest.mark.parametrize("removed", [1, 8])
def test_a_404_is_confirmed_within_minutes_whatever_the_recrawl_rule(crawled, removed):
    own = crawled(30).again(recrawl="never")
    gone = own.leaves[:removed]
    for target in gone:
        del own.pages[target]
    own.recrawl("/", *gone, *own.pages)
    first = own.why(gone[0])
    assert first.state == "stored"
    assert 60 < (first.next_visit - first.checked_at).total_seconds() < 300
    own.skip_waits()
    assert sorted(own.site.targets()) == sorted(gone)
    assert own.is_stored_as_served()
    assert own.why(gone[0]).state == "gone"


@pytest.mark.parametrize("outage", ["challenge", "challenge with 403", "login", "notice", "redirect to a notice"])
@pytest.mark.parametrize("after", [1, 8])
def test_with_no_older_copy_a_wall_gives_no_documents_and_the_same_command_fetches_the_rest(
    crawler, new_site, outage, after
):
    own = Crawled(new_site(), 31)
    own.break_down(OUTAGES[outage], after)
    own.start(crawler)
    assert all(own.pages[target].text in text for target, text in own.texts().items())
    assert len(own.texts()) == after
    assert own.standing()
    own.recover()
    assert own.again().is_stored_as_served()


def test_a_challenge_is_known_by_its_form_where_the_rest_of_the_site_answers(crawler, new_site):
    own = Crawled(new_site(), 6)
    for number, target in enumerate(own.leaves[:3]):
        own.replies[target] = html("Tarkistus", f"<p>Kirjoita kuvan kirjaimet tähän. {number}<form><img src=a><input>")
    assert (len(own.start(crawler).texts()), own.standing()) == (3, ["challenge"])
    own.replies.clear()
    assert own.again().is_stored_as_served()


def test_a_seed_that_is_a_holding_page_is_tried_again(crawler, new_site):
    own = Crawled(new_site(), 3)
    own.break_down(lambda *_: html("Wartungsarbeiten", "<p>Wir sind bald wieder da.</p>"))
    assert own.start(crawler).texts() == {}
    assert [(seed.state, seed.reason) for seed in own.batch.seeds()] == [("skipped", "wall")]
    own.recover()
    own.skip_waits()
    assert own.is_stored_as_served()


def test_a_link_to_a_login_page_is_no_wall_and_a_user_may_have_it_stored(crawler, new_site):
    own = Crawled(new_site(), 5)
    own.pages["/login"], own.replies["/login"] = Page("", ""), OUTAGES["login"](own, "/login")
    own.start(crawler)
    assert (own.why("/login").reason, own.why("/login").rule, own.standing()) == ("wall", "a login is wanted", [])
    assert own.batch.progress().done
    assert crawler.accept_host(own.site.host) == 1
    assert own.batch.wait(120)
    assert "/login" in own.texts()


def test_pages_that_only_speak_of_maintenance_are_stored(crawler, new_site):
    own = Crawled(new_site(), 8)
    own.pages["/"] = Page("Lifts", "Is your lift down for maintenance? Call us.")
    for target in own.leaves[:4]:
        own.pages[target] = Page("Scheduled maintenance", article(target, 30))
    assert own.start(crawler).is_stored_as_served()
    assert own.standing() == []


def test_short_copies_on_a_sound_site_are_stored(crawler, new_site):
    own = Crawled(new_site(), 20)
    for target in own.leaves[10:]:
        own.pages[target] = Page("Empty", "There are no products in this category yet.")
    assert own.start(crawler).is_stored_as_served()


def test_accepting_covers_the_pages_that_were_not_asked_however_long_their_visit_takes(crawler, crawled):
    own = crawled(30)
    own.break_down(OUTAGES["login"])
    own.recrawl()
    own.site.latency = 0.15
    crawler.accept_host(own.site.host)
    assert own.batch.wait(120)
    assert [one.url for one in own.batch.documents() if "/login" not in one.url] == []


@pytest.mark.parametrize(("outage", "left"), [("notice", 1), ("404", 0), ("login", 0)])
def test_accepting_takes_the_change_as_real_but_not_the_next_one(crawler, crawled, outage, left):
    own = crawled(30)
    own.break_down(OUTAGES[outage])
    own.recrawl()
    assert crawler.accept_host(own.site.host) >= 8
    assert own.batch.wait(120)
    assert not any(page.text in own.texts().get(target, "") for target, page in own.pages.items())
    assert len([one for one in own.batch.documents() if "/login" not in one.url]) == left

    own.recrawl()
    own.recover()
    own.recrawl()
    own.break_down(OUTAGES[outage])
    own.recrawl()
    own.skip_waits()
    assert all(page.text in own.texts()[target] for target, page in own.pages.items())


def test_patience_runs_out(own_crawler, new_site, configure):
    crawler = own_crawler()
    notice, login = (Crawled(new_site(), 12).start(crawler) for _ in range(2))
    for own, outage in ((notice, "notice"), (login, "login")):
        own.break_down(OUTAGES[outage])
        own.recrawl()
    notice.sql("""
        UPDATE walls SET began_at = now() - interval '8 days',
            evidence = jsonb_set(CAST(evidence AS jsonb), '{began_at}', to_jsonb(now() - interval '8 days'))
    """)
    assert notice.batch.wait(120) and login.batch.wait(120)
    assert (len(set(notice.texts().values())), login.texts()) == (1, {})


def test_the_commands_name_the_wall_and_its_answers_are_archived_until_a_purge(tmp_path, own_crawler, new_site):
    own, data = Crawled(new_site(), 12).start(own_crawler()), ("--data", tmp_path / "data")
    own.break_down(OUTAGES["redirect to a notice"])
    told = longline("crawl", own.site.url(), "--max-age", "0", "--delay", "0", *data)
    assert f"{own.site.host}: a redirect to {own.site.url('/tauko.html')}" in told.stdout + told.stderr
    assert f"hosts accept {own.site.host}" in told.stdout + told.stderr
    status = json.loads(longline("status", "--json", *data).stdout)
    assert [(wall["host"], wall["kind"]) for wall in status["walls"]] == [(own.site.host, "redirect")]
    assert "wall" in [finding["code"] for finding in status["findings"]]
    assert longline("verify", *data).returncode == 0
    held = "SELECT count(*) FROM confirmations JOIN records ON id = record WHERE version_at IS NULL"
    assert own.sql(held)[0][0] >= 8

    own.crawler.purge(own.site.host)
    assert (own.sql(held), own.sql("SELECT FROM walls")) == ([(0,)], [])
    assert "wall" not in longline("hosts", *data).stdout
    refused = longline("hosts", "accept", own.site.host, *data)
    assert (refused.returncode, "is held back" in refused.stderr) == (1, True)


def test_the_simulation_loses_no_copy_and_misses_no_change():
    script = Path(__file__).parents[2] / "benchmarks" / "outages.py"
    command = [sys.executable, script, "--hosts", "12", "--rounds", "5", "--pages", "12"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, ": 0 documents lost" in done.stdout) == (0, True), done.stdout + done.stderr
