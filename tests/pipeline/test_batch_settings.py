"""Settings stay with their batch, and change nothing for another."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from pipeline.in_process import command, json_rows
from pipeline.rig import fetched, longline, markup, page, running, tree, verdict, wait_until
from render.rig import need_chromium, shell

from longline import Crawler, UsageError
from longline.testweb import Reply
from longline.testweb.generated import article
from longline.testweb.log import gaps
from longline.testweb.messages import HTML_TYPE

GAP = 0.3


def agents(site):
    return {entry.headers["user-agent"] for entry in site.log}


def with_menu(text):
    menu = "".join(f'<li><a href="#{number}">Menuword {number}</a></li>' for number in range(8))
    return markup(f"<title>Tea</title><nav><ul>{menu}</ul></nav><article><p>{text}</p></article>")


def test_two_batches_at_once_keep_their_own_gap_and_name(crawler, new_site):
    slow, fast = new_site(), new_site()
    tree(slow, 4), tree(fast, 40)
    both = [
        crawler.enqueue(slow.url(), delay=GAP, user_agent="TeamA/1", contact="a@example.org"),
        crawler.enqueue(fast.url(), user_agent="TeamB/1"),
    ]
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda batch: batch.wait(120), both))
    assert slow.shortest_gap() >= GAP > fast.shortest_gap()
    assert (agents(slow), agents(fast)) == ({"TeamA/1 (+a@example.org)"}, {"TeamB/1"})


def test_a_crawlers_arguments_reach_only_its_batches_and_outlast_it(crawler, data, crawl, new_site):
    theirs, ours = new_site(), new_site()
    tree(theirs, 2), tree(ours, 2)
    with Crawler(data, user_agent="TeamB/1", delay=0) as other:
        name = crawl(theirs.url(), using=other).name
        crawl(ours.url())
    batch = crawler.batch(name)
    assert batch.recrawl() == 2 and batch.wait(120)
    assert (agents(theirs), len(fetched(theirs))) == ({"TeamB/1"}, 4)
    assert [agent.partition("/")[0] for agent in agents(ours)] == ["longline"]


def test_the_longer_gap_holds_while_both_have_work_on_a_host(crawler, site):
    site.route("/slow/", page(*(f"/slow/{number}" for number in range(4))))
    site.route("/fast/", page(*(f"/fast/{number}" for number in range(8))))
    site.route("/later/", page(*(f"/later/{number}" for number in range(8))))
    site.fallback(lambda _: page())
    slow = crawler.enqueue(site.url("/slow/"), scope="prefix", delay=GAP, priority=1)
    fast = crawler.enqueue(site.url("/fast/"), scope="prefix")
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda batch: batch.wait(120), (slow, fast)))
    last = max(place for place, entry in enumerate(site.log) if entry.target.startswith("/slow/"))
    assert min(gaps(site.log[: last + 2])) >= GAP
    done = len(site.log)  # the two took turns in any order, so only now is the slow one sure to have no work
    assert crawler.enqueue(site.url("/later/"), scope="prefix").wait(120)
    assert min(gaps(site.log[done:])) < GAP


def test_min_delay_is_a_floor_for_batches_and_hosts(crawler, data, crawl, configure, new_site):
    sites = [new_site(), new_site()]
    crawler.set_host(sites[1].host, delay=0)
    for site in sites:
        tree(site, 3)
    with configure(crawler, min_delay=GAP), Crawler(data, min_delay=0) as other:
        crawl(*(site.url() for site in sites), delay=0, using=other)
    assert all(site.shortest_gap() >= GAP for site in sites)
    with pytest.raises(UsageError, match="min_delay belongs to the whole corpus"):
        crawler.enqueue(sites[0].url(), min_delay=0)


def test_robots_rules_go_by_the_agent_that_is_sent(crawl, crawler, site):
    site.route("/robots.txt", Reply.text("User-agent: Hidden\nDisallow: /a\n\nUser-agent: *\nDisallow: /b"))
    site.route("/", page("/a", "/b", "/c"))
    site.route("/c", page(head='<meta name="hidden" content="noindex">'))
    site.fallback(lambda _: page())
    crawl(site.url(), host_headers={site.host: {"User-Agent": "Hidden/2"}})
    assert (fetched(site), verdict(crawler, site.url("/c"))) == (["/", "/b", "/c"], ("skipped", "noindex"))
    crawl(site.url(), name=site.host + " plainly")
    assert fetched(site) == ["/", "/b", "/c", "/a"]


def test_one_agents_robots_txt_is_not_used_for_another(crawl, site):
    def rules(request):
        return (
            Reply(status=403) if "Rude" in request.headers["user-agent"] else Reply.text("User-agent: *\nDisallow: /")
        )

    site.route("/robots.txt", rules)
    site.fallback(lambda _: page())
    crawl(site.url("/a"), user_agent="Rude/1")
    crawl(site.url("/b"))
    assert fetched(site) == ["/a"]


def test_a_page_is_read_as_the_batch_that_first_stored_it_asks(crawl, crawler, site):
    text = article(site.host, 150)
    site.route("/", with_menu(text))
    first = crawl(site.url(), extractor="all-text")
    site.route("/", with_menu(f"{text} And a new last line."))
    crawl(site.url(), name=site.host + " second", max_age=0)
    read = crawler.document(site.url()).text
    assert ("Menuword" in read, "new last line" in read) == (True, True)
    assert crawler.reprocess(host=site.host).outdated == 0

    crawler.enqueue([], name=first.name, extractor="default")
    assert crawler.reprocess(host=site.host).changed == 1
    assert "Menuword" not in crawler.document(site.url()).text


def test_reusing_a_name_says_what_changes_and_shows_no_secret(crawler, data, site):
    site.route("/", page())
    headers = json.dumps({site.host: {"Authorization": "Bearer hunter2"}})
    seed = ("seed", site.url(), "--name", site.host, "--data", data)
    crawler.enqueue([])
    assert command(*seed, "--delay", 0.5, "--max-pages", 5, "--set", "max_tries=1").returncode == 0
    again = command(*seed, "--delay", 2, "--set", f"host_headers={headers}", "--set", "max_tries=default")
    assert "delay was 0.5, and is now 2.0" in again.stderr and "max_tries was 1, and is now not set" in again.stderr
    [shown] = json_rows("batches", "show", site.host, "--json", "--data", data)
    assert (shown["settings"], shown["max_pages"]) == ({"delay": 2, "host_headers": "***"}, 5)
    assert "hunter2" not in again.stderr + command("batches", "show", site.host, "--data", data).stdout

    refused = command(*seed, "--new", "--delay", 9)
    assert (refused.returncode, "exists" in refused.stderr) == (2, True)
    assert command(*seed, "--set", "fetch_workers=3").returncode == 2
    assert crawler.batch(site.host).describe()["settings"]["delay"] == 2
    crawler.batch(site.host).cancel()


def test_config_set_beats_a_running_crawls_flags_and_a_seedless_crawl_fills_in(new_site, tmp_path):
    slow, bare, data = new_site(), new_site(), ("--data", tmp_path / "data")
    tree(slow, 5), tree(bare, 3)
    with running("crawl", slow.url(), "--name", "own", "--delay", 50, "--set", "user_agent=Own/1", *data) as crawl:
        wait_until(lambda: slow.log)
        assert "Batch own keeps its own delay" in longline("config", "set", "delay", 0, *data).stderr
        assert crawl.wait(45) == 0
    assert json_rows("batches", "show", "own", "--json", *data)[0]["settings"]["delay"] == 50

    longline("seed", "--name", "own", "--delay", 0, "--max-age", 0, *data)
    longline("seed", bare.url(), *data)
    done = longline("crawl", "--set", "user_agent=Run/1", *data)
    assert "Batch own keeps its own user_agent" in done.stderr
    assert (agents(slow), len(fetched(slow)), agents(bare)) == ({"Own/1"}, 10, {"Run/1"})


def test_a_plugin_that_is_gone_pauses_its_batch_and_no_other(crawler, crawl, new_site, tmp_path):
    broken, sound, plugin = new_site(), new_site(), tmp_path / "gone.py"
    tree(broken, 3), tree(sound, 3)
    source = "def refuse(candidate):\n    return None\n"
    plugin.write_text(source)
    batch = crawler.enqueue(broken.url(), url_filters=[f"{plugin}:refuse"])
    plugin.unlink()
    deadline = time.monotonic() + 90
    while batch.describe()["state"] != "paused":
        assert not batch.wait(0.5) and time.monotonic() < deadline
    assert "cannot load the filter" in batch.describe()["paused"]
    assert crawl(sound.url()).progress().stored == 3
    plugin.write_text(source)
    batch.resume()
    assert batch.wait(120) and batch.progress().stored == 3


def test_a_plugin_from_a_notebook_cell_is_refused_with_what_to_do(crawler):
    cell = {"__name__": "__main__"}
    exec(compile("def fields(page):\n    return {}", "/tmp/ipykernel_1/2.py", "exec"), cell)
    with pytest.raises(UsageError, match=r"%%writefile plugins\.py.*plugins\.py:fields"):
        crawler.enqueue([], extractors=[cell["fields"]])


def test_one_batch_renders_and_reads_text_files_while_another_does_not(own_crawler, crawl, new_site):
    need_chromium()
    crawler, sites = own_crawler(), [new_site(), new_site()]
    for site in sites:
        site.route("/", Reply(shell(f"document.body.innerText = '{article(site.host, 40)}'"), headers=[HTML_TYPE]))
        site.route("/notes.txt", Reply.text(article(site.host + " notes", 80)))
    for site, settings in zip(sites, ({"render": "auto", "handlers": ["text"]}, {}), strict=True):
        crawl(site.url(), site.url("/notes.txt"), using=crawler, **settings)
    assert [crawler.document(site.url()).rendered for site in sites] == [True, False]
    assert [verdict(crawler, site.url("/notes.txt"))[0] for site in sites] == ["stored", "skipped"]


def test_a_crawlers_default_replaces_only_a_default(crawler, data, site):
    crawler.enqueue([], name=site.host, delay=3)
    with Crawler(data, delay=1, fetch_deadline=9) as other:
        assert other.enqueue([], name=site.host).describe()["settings"] == {"delay": 3, "fetch_deadline": 9}


def test_a_key_opens_what_was_refused_and_a_batch_without_it_destroys_nothing(crawl, crawler, site):
    inside, key = page(words=200), {site.host: {"Authorization": "Bearer yes"}}
    site.fallback(lambda request: inside if "authorization" in request.headers else Reply(status=410))
    bare = crawl(site.url(), name=site.host + " bare")
    keyed = crawl(site.url(), name=site.host + " keyed", host_headers=key)
    cursor = [change.cursor for change in keyed.changes()][-1]
    assert bare.recrawl() and bare.wait(120)
    assert (bare.runs()[-1].failed, crawler.document(site.url()).body) == (1, inside.body)
    assert (list(keyed.changes(cursor)), "authorization" in site.log[-1].headers) == ([], False)


def test_a_new_agent_tries_again_what_was_refused(crawl, site):
    inside = page()
    site.route("/", lambda request: inside if "Kind" in request.headers["user-agent"] else Reply(status=403))
    assert crawl(site.url()).progress().failed == 1
    assert crawl(site.url(), user_agent="Kind/1").progress().stored == 1


def test_a_batch_reads_in_its_own_way_a_page_that_was_only_fetched(crawl, crawler, site, caplog):
    site.route("/", with_menu(article(site.host, 150)))
    assert "Menuword" not in crawler.fetch(site.url()).text
    crawl(site.url(), extractor="all-text")
    assert "Menuword" in crawler.fetch(site.url(), extractor="fast").text
    assert "extractor had no effect" in caplog.text
