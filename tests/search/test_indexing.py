"""The index follows the corpus, whatever happens to those who write it."""

import logging
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from search.rig import url
from servers.rig import wait_until

from longline import Crawler, LonglineError
from longline.query.search import index_entries, indexer, segments
from longline.query.search.index_state import in_turn, is_beats_turn
from longline.query.search.postings import Index
from longline.state.change_log import expire_deletes, publish

LIVE = "search_slots WHERE retired_at IS NULL"
# Indexes four pages a step, and dies within the second, with its segment written but not committed.
DIES = """
import os, signal, sys
from longline import Crawler
from longline.query.search import indexer, segments
segments.FULL, add, steps = 512, indexer.add_segment, []
def add_and_die(*arguments):
    add(*arguments)
    steps.append(1)
    if len(steps) == 2:
        os.kill(os.getpid(), signal.SIGKILL)
indexer.add_segment = add_and_die
Crawler(sys.argv[1], database_url=sys.argv[2], redis_url=sys.argv[3]).search("tea")
"""


def holds(shelf, *words):
    """Whether any block has an entry for this word or pair, be its page live or not."""
    hashes = index_entries.hashes_of(words)
    key = (index_entries.word_keys if len(words) == 1 else index_entries.pair_keys)(hashes)[0]
    stored = np.frombuffer(b"".join(row[0] for row in shelf.sql("SELECT entries FROM search_blocks")), "<i8")
    return key in stored & ~index_entries.VALUE


def test_an_empty_corpus_has_no_hits(shelf):
    assert shelf.find("tea") == []


def test_through_changes_and_merges_the_index_counts_what_the_texts_say(shelf, monkeypatch):
    monkeypatch.setattr(segments, "FULL", 4000)
    rng, pages = random.Random(8), {}

    def words(most):
        return " ".join(rng.choices("abcd", k=rng.randrange(most)))

    def count(phrase, text):
        return sum(text.startswith(phrase, at) for at in range(len(text)))

    for _ in range(16):
        fresh = {f"p{rng.randrange(60)}": (words(5), words(400)) for _ in range(rng.choice([1, 1, 2, 30]))}
        shelf.put(fresh)
        pages |= fresh
        shelf.remove(gone := rng.choice(sorted(pages)))
        del pages[gone]
        indexer.catch_up(shelf.engine, shelf.storage, lambda done, total: None)
        with shelf.engine.connect() as connection:
            index = Index(connection)
            for length in range(1, 7):
                phrase = " ".join(rng.choices("abcd", k=length))
                found = index.occurrences(tuple(phrase.split()))
                counts = [(phrase in title, count(phrase, text)) for title, text in pages.values()]
                assert sorted(zip(found.in_title, found.in_text, strict=True)) == sorted(filter(any, counts))
    assert sorted(shelf.find('"a b c d"')) == sorted(
        name for name, page in pages.items() if "a b c d" in "|".join(page)
    )
    assert shelf.count(LIVE) == len(pages) > shelf.count("search_slots") * 0.75


def test_segments_stay_few_when_pages_come_one_by_one(shelf):
    for number in range(20):
        shelf.put({f"p{number}": "tea"})
        indexer.catch_up(shelf.engine, shelf.storage, lambda done, total: None)
    assert (len(shelf.find("tea")), shelf.count("search_segments")) == (20, 2)


def test_progress_is_logged_only_while_there_is_work(shelf, caplog):
    shelf.put({"a": "tea", "b": "tea"})
    with caplog.at_level(logging.INFO, "longline"):
        shelf.find("tea")
        shelf.find("tea")
    assert caplog.messages == ["indexed 0 of 2 pages", "indexed 2 of 2 pages"]


def test_beat_indexes_only_when_wanted_and_when_nobody_else_does(shelf):
    def turns():
        return [setting for setting in ("auto", "always", "on-demand") if is_beats_turn(shelf.engine, setting)]

    assert turns() == ["always"]
    shelf.find("tea")
    assert turns() == ["auto", "always"]
    assert in_turn(shelf.engine, lambda _: turns()) == []


def test_beat_stops_after_a_step_when_its_time_is_up(shelf, monkeypatch):
    monkeypatch.setattr(segments, "FULL", 512)
    shelf.put({f"p{number}": "tea" for number in range(10)})
    indexer.keep_up(shelf.engine, shelf.storage, 0)
    assert shelf.count(LIVE) == 4


def test_searches_at_once_share_the_work(shelf, monkeypatch):
    monkeypatch.setattr(segments, "FULL", 512)
    shelf.put({f"p{number}": "tea" for number in range(40)})
    with ThreadPoolExecutor(3) as pool:
        assert [len(found) for found in pool.map(shelf.find, ["tea"] * 3)] == [40] * 3
    assert shelf.count("search_slots") == 40


def test_a_killed_indexer_keeps_its_finished_steps_and_leaves_no_half(shelf):
    shelf.put({f"p{number}": "tea" for number in range(10)})
    where = [shelf.folder.parent, shelf.servers.database_url, shelf.servers.redis_url]
    assert subprocess.run([sys.executable, "-c", DIES, *where], check=False).returncode == -9
    assert shelf.count("search_slots") == 4
    assert (len(shelf.find("tea")), shelf.count("search_slots")) == (10, 10)


def test_a_delete_that_expired_unseen_is_made_up_for(shelf):
    shelf.put({"stays": "tea", "goes": "zebra tea"})
    shelf.find("tea")
    shelf.remove("goes")
    publish(shelf.engine)
    assert expire_deletes(shelf.engine, datetime.now(UTC)) == 1
    assert (shelf.find("tea"), shelf.count(LIVE), holds(shelf, "zebra")) == (["stays"], 1, False)


def test_an_index_of_another_format_is_built_again(shelf):
    shelf.put({"a": "tea"})
    shelf.find("tea")
    shelf.sql("UPDATE search_index SET format = 0; DELETE FROM search_blocks")
    assert (shelf.find("tea"), shelf.count("search_segments")) == (["a"], 1)


def test_a_purge_erases_the_words_of_every_version(shelf):
    shelf.put({"secret": ("Aardvark", "first zebra")} | {f"p{number}": "tea" for number in range(9)})
    shelf.find("tea")
    shelf.put({"secret": "second okapi"} | {f"q{number}": "green tea" for number in range(9)})
    shelf.find("tea")
    traces = [("aardvark",), ("zebra",), ("first", "zebra"), ("okapi",), ("second", "okapi")]
    assert all(holds(shelf, *words) for words in traces)
    shelf.crawler.purge(url("secret"))
    assert not any(holds(shelf, *words) for words in traces)
    assert (len(shelf.find("tea")), len(shelf.find('"green tea"')), shelf.count("search_slots")) == (18, 9, 18)


def test_a_purge_erases_what_an_indexer_had_read_and_not_yet_committed(shelf, monkeypatch):
    shelf.put({"secret": "zebra"} | {f"p{number}": "tea" for number in range(9)})
    add, purges = indexer.add_segment, []
    with ThreadPoolExecutor(1) as pool:

        def add_once_the_purge_waits(*arguments):
            purges.append(pool.submit(shelf.crawler.purge, url("secret")))
            wait_until(lambda: shelf.count("pg_locks WHERE NOT granted"))
            add(*arguments)

        monkeypatch.setattr(indexer, "add_segment", add_once_the_purge_waits)
        indexer.catch_up(shelf.engine, shelf.storage, lambda done, total: None)
        assert purges[0].result().urls == 1
    assert (holds(shelf, "zebra"), holds(shelf, "tea")) == (False, True)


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
    assert (shelf.count(LIVE), shelf.count("search_unread"), shelf.find("green")) == (2, 0, ["a"])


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
    assert (caplog.messages, shelf.count(LIVE)) == ([], 4)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_beat_indexes_the_pages_of_a_file_that_is_put_back(shelf, monkeypatch, harm):
    monkeypatch.setattr(segments, "FULL", 512)
    shelf.put({"sound": "tea"})
    shelf.writer.finish()
    shelf.put({f"p{number}": "tea" for number in range(10)})
    shelf.writer.finish()
    path = shelf.folder / shelf.sql("SELECT name FROM warc_files ORDER BY id DESC")[0][0]
    backup = path.read_bytes()
    harm(path)
    assert shelf.find("tea") == ["sound"]
    path.write_bytes(backup)
    shelf.sql("UPDATE search_unread SET tried_at = tried_at - interval '1 hour'")
    indexer.keep_up(shelf.engine, shelf.storage, 60)
    assert (shelf.count(LIVE), shelf.count("search_unread")) == (11, 0)


def test_one_who_may_only_read_searches_the_index_as_it_is(shelf, caplog):
    shelf.put({"old": "tea", "gone": "tea"})
    urls = {
        "database_url": shelf.servers.database_url.replace("=owner", "=reader"),
        "redis_url": shelf.servers.redis_url,
    }
    with Crawler(shelf.folder.parent, **urls) as reader:
        with pytest.raises(LonglineError, match="no search index yet"):
            reader.search("tea")
        shelf.find("tea")
        shelf.put({"new": "tea"})
        shelf.remove("gone")
        assert [hit.url for hit in reader.search("tea")] == [url("old")]
    assert "lacks the latest changes" in caplog.text
