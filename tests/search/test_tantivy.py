"""What is particular to the embedded engine: its files, and an index on each machine."""

import os
import shutil
from contextlib import closing

import pytest
import tantivy
from search.rig import Tantivy, url

from longline import Crawler, LonglineError
from longline.core.urls.keys import url_id
from longline.query.search import index_steps, tantivy_index
from longline.query.search.indexer import Indexer
from longline.query.search.tantivy_folder import TantivyFolder

TEAS = {f"p{number}": "tea" for number in range(12)}
SECRET = "zebra"


@pytest.fixture(autouse=True)
def only_tantivy(search_engine):
    if not isinstance(search_engine, Tantivy):
        pytest.skip("of the embedded engine")


@pytest.fixture
def other_machine(shelf, tmp_path):
    servers = {"database_url": shelf.servers.database_url, "redis_url": shelf.servers.redis_url}
    with Crawler(tmp_path, storage_dir=str(shelf.folder), **servers) as crawler:
        yield crawler


def files_with_the_secret(data):
    """Those that may have it, for terms are packed: all if a segment has it, and those that belong to no segment."""
    found = []
    for folder in data.glob("search/*/*/"):
        listed = (folder / "meta.json").read_text().replace("-", "")
        holders = tantivy.Index.open(str(folder)).searcher().doc_freq("text", SECRET)
        found += [file for file in folder.glob("?" * 32 + ".*") if holders or file.name[:32] not in listed]
    return found


def size(shelf):
    with closing(shelf.indexer().engine.open()) as index:
        return index.size()


def test_a_purge_leaves_no_file_with_a_word_and_spares_other_segments(shelf, monkeypatch):
    monkeypatch.setattr(tantivy_index, "_AT_ONCE", 5)
    shelf.put({"secret": SECRET} | TEAS)
    shelf.find("tea")
    shelf.put({f"q{number}": "coffee" for number in range(12)})
    shelf.find("tea")
    shelf.remove("q0")
    shelf.find("tea")
    assert files_with_the_secret(shelf.folder.parent)
    shelf.crawler.purge(url("secret"))
    assert (files_with_the_secret(shelf.folder.parent), shelf.indexed(), size(shelf)) == ([], 23, 24)


def test_a_purge_erases_the_files_that_a_killed_writer_left(shelf):
    shelf.put(TEAS)
    shelf.find("tea")
    folder = shelf.indexer().engine.open().path
    before = {name: (folder / name).read_bytes() for name in ("meta.json", "cursor.json")}
    shelf.put({"secret": SECRET})
    shelf.find("tea")
    for name, content in before.items():  # as if it had died just before its commit
        (folder / name).write_bytes(content)
    assert files_with_the_secret(shelf.folder.parent)
    shelf.crawler.purge(url("secret"))
    assert files_with_the_secret(shelf.folder.parent) == []


@pytest.mark.parametrize("by", ["search", "beat"])
def test_a_purge_reaches_another_machines_index_when_that_is_next_used(shelf, other_machine, tmp_path, by):
    shelf.put({"secret": SECRET} | TEAS)
    assert other_machine.search("tea").total == 12
    shelf.crawler.purge(url("secret"))
    assert (bool(files_with_the_secret(tmp_path)), shelf.indexed()) == (True, None)
    if by == "search":
        assert other_machine.search(SECRET) == []
    else:
        Indexer(shelf.engine, other_machine._open().settings()).keep_up("on-demand", 60)
    assert (files_with_the_secret(tmp_path), other_machine.search("tea").total) == ([], 12)


def test_a_page_that_was_purged_and_crawled_again_keeps_only_its_new_words(shelf, other_machine, tmp_path):
    shelf.put({"secret": SECRET} | TEAS)
    other_machine.search("tea")
    shelf.crawler.purge(url("secret"))
    shelf.put({"secret": "coffee"})
    assert (len(other_machine.search("coffee")), files_with_the_secret(tmp_path)) == (1, [])


def test_dead_entries_go_when_they_are_many_or_old(shelf):
    shelf.put(TEAS)
    shelf.find("tea")
    sizes = []
    for name in ("p0", "p1", "p2", "p3"):
        shelf.remove(name)
        shelf.find("tea")
        sizes.append(size(shelf))
    for file in shelf.indexer().engine.open().path.glob("*.idx"):
        os.utime(file, (0, 0))
    shelf.indexer().keep_up("auto", 60)
    assert (sizes, size(shelf)) == ([12, 12, 9, 9], 8)


def test_segments_stay_few_when_pages_come_one_by_one(shelf):
    for name in TEAS:
        shelf.put({name: "tea"})
        shelf.indexer().catch_up()
    assert len(list(shelf.indexer().engine.open().path.glob("*.idx"))) < 8


def test_an_audit_goes_through_the_whole_index_in_steps(shelf, monkeypatch):
    monkeypatch.setattr(tantivy_index, "_SCANNED", 5)
    shelf.put(TEAS)
    before = shelf.crawler.search("tea", limit=20)
    shelf.sql("UPDATE ranks SET pagerank = 0 WHERE url_id <> :id", id=url_id(url("p7")))
    shelf.sql("UPDATE corpus SET ranked_at = now()")
    best, *others = shelf.crawler.search("tea", limit=20)
    assert (len({hit.score for hit in before}), best.url, len(others)) == (1, url("p7"), 11)
    assert [best.score / hit.score for hit in others] == pytest.approx([7 / 6] * 11, abs=0.01)


@pytest.mark.parametrize("harm", ["meta.json", "cursor.json", "*.term", "*.fast"])
def test_a_damaged_index_is_named_and_a_rebuild_mends_it(shelf, harm):
    shelf.put(TEAS)
    shelf.find("tea")
    harmed = next(shelf.indexer().engine.open().path.glob(harm))
    harmed.unlink()  # a thread of Tantivy's may have it mapped, and cutting it short would then be a SIGBUS
    harmed.write_bytes(b"[]")
    with pytest.raises(LonglineError, match="longline search --rebuild"):
        shelf.find("tea")
    shelf.crawler.rebuild_search_index()
    assert (len(shelf.find("tea")), len(list(shelf.folder.parent.glob("search/*/*/")))) == (12, 1)


def test_an_index_that_is_deleted_even_while_it_is_built_is_built_again(shelf, monkeypatch):
    monkeypatch.setattr(index_steps, "MOST_PAGES", 5)
    shelf.put(TEAS)
    deleted = []

    def report(done, total):
        if done == 0 and not deleted:
            deleted.append(shutil.rmtree(shelf.folder.parent / "search"))

    shelf.indexer(report=report).open_for_search().close()
    assert shelf.indexed() == 12


def test_a_folder_that_may_only_be_read_is_searched_as_it_stands(shelf, monkeypatch, caplog):
    def find_as_reader():
        with monkeypatch.context() as patch:  # the tests may run as root, whom no permission stops
            patch.setattr(TantivyFolder, "obstacle", lambda self: "it is read-only")
            return shelf.find("tea")

    shelf.put({"old": "tea"})
    with pytest.raises(LonglineError, match="no search index yet, and none can be built, as it is read-only"):
        find_as_reader()
    shelf.find("tea")
    shelf.put({"new": "tea"})
    # Moved away from the indexes opened so far, whose threads may still reload them and so make the lock anew.
    folder = shelf.indexer().engine.open().path
    lock = folder.rename(folder.with_name("99")) / ".tantivy-meta.lock"
    lock.unlink()
    assert (find_as_reader(), lock.exists()) == (["old"], False)
    assert "lacks the latest changes, as it is read-only" in caplog.text


def test_a_data_folder_that_cannot_hold_an_index_is_named(shelf, other_machine, tmp_path):
    (tmp_path / "search").write_text("a file")
    with pytest.raises(LonglineError, match=f"cannot use the search index in {tmp_path}.*Not a directory"):
        other_machine.search("tea")


def test_a_database_user_who_may_only_read_builds_an_index_in_their_own_folder(shelf, tmp_path):
    shelf.put(TEAS)
    shelf.find("tea")
    reader = shelf.servers.database_url.replace("=owner", "=reader")
    with Crawler(
        tmp_path, storage_dir=str(shelf.folder), database_url=reader, redis_url=shelf.servers.redis_url
    ) as own:
        assert own.search("tea").total == 12
