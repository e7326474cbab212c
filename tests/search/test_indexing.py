"""The index follows the corpus, whatever happens to those who write it."""

import logging
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import pytest
from search.rig import url
from servers.rig import wait_until

from longline import Crawler, LonglineError
from longline.core.urls.keys import url_id
from longline.query.search import index_steps, indexer
from longline.query.search.clauses import Words
from longline.state.change_log import expire_deletes, publish

# Indexes four pages a step, and dies within the second.
DIES = """
import ast, os, signal, sys
from longline import Crawler
from longline.query.search import index_steps
index_steps.MOST_PAGES, put, pages = 4, index_steps._put, []
def put_and_die(*arguments):
    put(*arguments)
    pages.append(1)
    if len(pages) == 7:
        os.kill(os.getpid(), signal.SIGKILL)
index_steps._put = put_and_die
Crawler(sys.argv[1], database_url=sys.argv[2], redis_url=sys.argv[3], **ast.literal_eval(sys.argv[4])).search("tea")
"""


def teas(count, name="p"):
    return {f"{name}{number}": "tea" for number in range(count)}


def test_an_empty_corpus_has_no_hits(shelf):
    assert shelf.find("tea") == []


def test_through_changes_and_merges_the_index_finds_what_the_texts_say(shelf, monkeypatch):
    monkeypatch.setattr(index_steps, "MOST_PAGES", 7)
    rng, pages = random.Random(8), {}

    def words(most):
        return " ".join(rng.choices("abcd", k=rng.randrange(most)))

    for _ in range(16):
        fresh = {f"p{rng.randrange(60)}": (words(5), words(400)) for _ in range(rng.choice([2, 2, 3, 30]))}
        shelf.put(fresh)
        pages |= fresh
        shelf.remove(gone := rng.choice(sorted(pages)))
        del pages[gone]
        for length in (1, 2, 4, 6):
            phrase = " ".join(rng.choices("abcd", k=length))
            hits = shelf.crawler.search(f'"{phrase}"', limit=100)
            holders = sorted(url(name) for name, page in pages.items() if phrase in "|".join(page))
            assert (sorted(hit.url for hit in hits), hits.total) == (holders, len(holders))
    assert shelf.indexed() == len(pages)


def test_progress_is_logged_only_while_there_is_work(shelf, caplog):
    shelf.put({"a": "tea", "b": "tea"})
    with caplog.at_level(logging.INFO, "longline"):
        shelf.find("tea")
        shelf.find("tea")
    assert caplog.messages == ["indexed 0 of 2 pages", "indexed 2 of 2 pages"]


def test_beat_indexes_only_when_wanted_and_when_nobody_else_does(shelf):
    def after_beat(setting):
        shelf.indexer().keep_up(setting, 60)
        return shelf.indexed()

    shelf.put(teas(1))
    assert [after_beat(setting) for setting in ("auto", "on-demand", "always")] == [None, None, 1]
    shelf.put(teas(2))
    with shelf.indexer().engine.turn():
        assert after_beat("always") == 1
    assert [after_beat(setting) for setting in ("on-demand", "auto")] == [1, 2]


def test_beat_stops_when_its_time_is_up_and_still_gets_on(shelf):
    shelf.put(teas(10))
    for done in (1, 2):
        shelf.indexer().keep_up("always", 0)
        assert shelf.indexed() == done


def test_searches_at_once_share_the_work(shelf, monkeypatch):
    monkeypatch.setattr(index_steps, "MOST_PAGES", 4)
    put, written = index_steps._put, []
    monkeypatch.setattr(index_steps, "_put", lambda *arguments: written.append(put(*arguments)))
    shelf.put(teas(40))
    with ThreadPoolExecutor(3) as pool:
        assert [len(found) for found in pool.map(shelf.find, ["tea"] * 3)] == [40] * 3
    assert len(written) == 40


def test_a_killed_indexer_keeps_its_finished_steps(shelf):
    shelf.put(teas(10))
    where = [shelf.folder.parent, shelf.servers.database_url, shelf.servers.redis_url]
    program = [sys.executable, "-c", DIES, *where, repr(shelf.search_engine.settings)]
    assert subprocess.run(program, check=False).returncode == -9
    assert 4 <= shelf.indexed() <= 7
    assert (len(shelf.find("tea")), shelf.indexed()) == (10, 10)


@pytest.mark.parametrize("later", [{}, {"later": "coffee"}])
def test_a_delete_that_expired_unseen_is_made_up_for(shelf, later):
    shelf.put({"stays": "tea", "goes": "zebra tea"})
    shelf.find("tea")
    shelf.remove("goes")
    publish(shelf.engine)
    assert expire_deletes(shelf.engine, datetime.now(UTC)) == 1
    if later:
        shelf.put(later)
    assert (shelf.find("tea"), shelf.indexed()) == (["stays"], 1 + len(later))


def test_an_index_of_another_format_is_built_again(shelf):
    shelf.put({"a": "tea"})
    shelf.find("tea")
    engine = shelf.indexer().engine
    with engine.turn(), closing(engine.open()) as index:
        index.delete(url_id(url("a")))
        index.commit(replace(index.cursor, format=0))
    assert shelf.find("tea") == ["a"]


def test_an_index_that_is_ahead_of_a_restored_database_is_built_again(shelf):
    shelf.put({"a": "tea"})
    shelf.find("tea")
    [(version, position)] = shelf.sql("SELECT version_at, position FROM pages, changes")
    shelf.put({"a": "coffee"})
    assert shelf.find("coffee") == ["a"]
    back = "UPDATE pages SET version_at = :at; DELETE FROM change_log; UPDATE changes SET position = :position"
    shelf.sql(back, at=version, position=position)
    shelf.put({"b": "green tea"})  # which takes the feed's head past the index's cursor
    publish(shelf.engine)
    assert shelf.find("tea") == ["a", "b"]


def test_searches_go_on_during_a_rebuild_which_takes_in_what_changes_meanwhile(shelf, monkeypatch):
    monkeypatch.setattr(index_steps, "MOST_PAGES", 4)
    shelf.put(teas(10))
    shelf.find("tea")
    engine = shelf.indexer().engine
    with engine.turn(), closing(engine.open()) as index:
        index.delete(url_id(url("p0")))
        index.commit(index.cursor)
    during = []

    def report(done, total):
        during.append(len(shelf.find("tea")))
        if done == total:
            shelf.put({"late": "tea"})

    shelf.indexer(report=report).rebuild()
    assert (set(during), shelf.indexed(), engine.open(pending=True)) == ({9}, 11, None)


def test_a_purge_erases_the_words_of_every_version(shelf):
    shelf.put({"secret": ("Aardvark", "first zebra")} | teas(9))
    shelf.find("tea")
    shelf.put({"secret": "second okapi"} | {f"q{number}": "green tea" for number in range(9)})
    shelf.find("tea")
    assert shelf.holds("okapi")
    shelf.crawler.purge(url("secret"))
    assert not any(map(shelf.holds, ("aardvark", "zebra", "okapi")))
    assert (len(shelf.find("tea")), len(shelf.find('"green tea"')), shelf.indexed()) == (18, 9, 18)


def test_a_purge_erases_a_host_and_its_pages_that_were_gone_already(shelf):
    shelf.put({"http://b.test/gone": "zebra", "http://b.test/live": "okapi"} | teas(20))
    shelf.find("tea")
    shelf.remove("http://b.test/gone")
    shelf.find("tea")
    shelf.crawler.purge("b.test")
    assert (shelf.holds("zebra"), shelf.holds("okapi"), shelf.indexed()) == (False, False, 20)


def test_a_purge_erases_what_an_indexer_had_read_and_not_yet_committed(shelf, monkeypatch):
    shelf.put({"secret": "zebra"} | teas(9))
    put, purges = index_steps._put, []
    with ThreadPoolExecutor(1) as pool:

        def put_once_the_purge_waits(*arguments):
            if not purges:
                purges.append(pool.submit(shelf.crawler.purge, url("secret")))
                wait_until(lambda: shelf.count("search_erasures"))
            put(*arguments)

        monkeypatch.setattr(index_steps, "_put", put_once_the_purge_waits)
        shelf.indexer().catch_up()
        assert purges[0].result().urls == 1
    assert (shelf.holds("zebra"), shelf.holds("tea")) == (False, True)


def test_a_purge_reaches_an_index_that_is_being_rebuilt(shelf):
    shelf.put({"secret": "zebra"} | teas(9))
    shelf.find("tea")
    engine = shelf.indexer().engine
    with engine.turn():
        engine.begin(indexer.first_cursor(shelf.engine))
    shelf.indexer().catch_up(pending=True)
    shelf.crawler.purge(url("secret"))
    with engine.turn():
        engine.switch()
    assert (shelf.holds("zebra"), shelf.indexed()) == (False, 9)


def test_storage_that_is_away_is_an_error_and_takes_nothing_from_the_index(shelf):
    shelf.put({"a": "tea", "b": "tea"})
    shelf.find("tea")
    shelf.writer.finish()
    shelf.put({"a": "green tea"})
    moved = shelf.folder.rename(shelf.folder.with_name("moved"))
    try:
        with pytest.raises(LonglineError, match="is storage_dir right"):
            shelf.find("tea")
    finally:
        moved.rename(shelf.folder)
    assert (shelf.indexed(), shelf.holds("tea"), shelf.find("green")) == (2, True, ["a"])


def test_damaged_text_costs_only_its_page_until_that_is_mended_replaced_or_gone(shelf, caplog):
    shelf.put({"hit": "tea"})
    shelf.find("tea")
    shelf.put(dict.fromkeys(("mended", "replaced", "gone", "sound"), "tea"))
    for name in ("hit", "mended", "replaced", "gone"):
        shelf.flip(name)
    assert shelf.find("tea") == ["sound"]
    assert all(f"left out {url(name)}: the record at byte" in caplog.text for name in ("hit", "mended"))
    caplog.clear()
    assert shelf.find("coffee") == []
    assert caplog.messages == ["the search index lacks 3 pages whose text is damaged or lost: run `longline verify`"]

    caplog.clear()
    shelf.flip("hit")
    shelf.flip("mended")
    shelf.put({"replaced": "more tea"})
    shelf.remove("gone")
    assert sorted(shelf.find("tea")) == ["hit", "mended", "replaced", "sound"]
    assert (caplog.messages, shelf.indexed()) == ([], 4)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_beat_indexes_the_pages_of_a_file_that_is_put_back(shelf, monkeypatch, harm):
    monkeypatch.setattr(index_steps, "_RETRIED", 4)
    shelf.put({"sound": "tea"})
    shelf.writer.finish()
    shelf.put({f"p{number}": "tea" for number in range(10)})
    shelf.writer.finish()
    path = shelf.folder / shelf.sql("SELECT name FROM warc_files ORDER BY id DESC")[0][0]
    backup = path.read_bytes()
    harm(path)
    assert shelf.find("tea") == ["sound"]
    path.write_bytes(backup)
    shelf.indexer().keep_up("auto", 60)
    with closing(shelf.indexer().engine.open()) as index:
        assert index.search(Words("text", ("tea",)), 1)[0] == 11


def test_a_database_user_who_may_only_read_searches_what_the_feed_has_published(shelf, caplog):
    shelf.put({"old": "tea", "gone": "tea"})
    shelf.find("tea")
    shelf.put({"new": "tea"})
    shelf.remove("gone")
    urls = {
        "database_url": shelf.servers.database_url.replace("=owner", "=reader"),
        "redis_url": shelf.servers.redis_url,
    }
    with Crawler(shelf.folder.parent, **urls, **shelf.search_engine.settings) as reader:
        hits = reader.search("tea")
        assert ([hit.url for hit in hits], hits.total) == ([url("old")], 1)
        assert "lacks the latest changes" in caplog.text
        shelf.find("tea")
        assert sorted(hit.url for hit in reader.search("tea")) == [url("new"), url("old")]
