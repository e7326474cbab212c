"""`publish`: the Parquet tables stay in step with a corpus, whatever happens to it or to the round."""

import contextlib
import json
import os
import random
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import psutil
import psycopg2
import pyarrow
import pytest
from msgspec.structs import replace
from pipeline.archive import files_of, query, refetch, servers_of, story, with_advert
from pipeline.published import assert_in_step, files_in, holds, listed, record_at, tables_in
from pipeline.rig import longline, page, running, tree, wait_until, workers_of

from longline import Crawler, LonglineError, UsageError
from longline.query.tables import range_plan
from longline.query.tables.destination import _InFolder
from longline.runtime.publishing import rounds
from longline.runtime.removal.retention import apply_retention
from longline.state import publications
from longline.testweb import Reply, html

MANUAL = Path(__file__).parents[2] / "docs" / "tables.md"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("published"), delay=0, detect_mirrors=False, parse_processes=2) as crawler:
        crawler._open(create=True)
        yield crawler


@pytest.fixture
def out(corpus, tmp_path):
    yield tmp_path / "tables"
    query(corpus, "DELETE FROM publications", "DELETE FROM publication_log")


@pytest.fixture
def grow(corpus, new_site):
    def crawl(pages=3, **replies):
        site = new_site()
        tree(site, pages)
        for target, reply in replies.items():
            site.route(f"/{target}", reply)
        batch = corpus.enqueue([site.url(), *(site.url(f"/{target}") for target in replies)])
        assert batch.wait(120)
        return site, batch

    return crawl


def publish(corpus, out, **options):
    report = corpus.publish(out, **options)
    assert_in_step(corpus, tables := tables_in(out))
    assert report.rows == {name: len(rows) for name, rows in tables.items()}
    return report


def edited(corpus, site, target, *links):
    """It keeps its text and adds to it, and so is never held back as a wall."""
    return html("Edited", f"{corpus.document(site.url(target)).text}\n\n{story(10)}", links)


def on_data(corpus):
    return "--data", servers_of(corpus).where


@contextlib.contextmanager
def transaction(corpus, statement):
    with contextlib.closing(psycopg2.connect(servers_of(corpus).database_url)) as connection:
        connection.cursor().execute(f"SET search_path = longline; {statement}")
        yield connection


@contextlib.contextmanager
def workers_stuck_at_links(corpus):
    """They have written their documents and captures by then. Gives a function that waits for that."""
    waiting = "SELECT 1 FROM pg_locks WHERE relation = 'urls'::regclass AND NOT granted"
    with transaction(corpus, "LOCK urls"):
        yield lambda: wait_until(lambda: query(corpus, waiting))


def test_the_tables_follow_every_kind_of_change(corpus, out, grow):
    publish(corpus, out)  # perhaps of no rows at all
    text, same = story(), page("/p1")
    shy = page("/p2", head='<meta name="robots" content="nofollow">')
    site, batch = grow(6, advert=with_advert(text), one=same, two=same, old=Reply.redirect("/p1", 301), shy=shy)
    site.route("/lost", Reply(b"No", 404, [("Content-Type", "text/plain")]))
    site.route("/styled", page(head='<link rel="stylesheet" href="/a.css">'))
    site.route("/a.css", Reply(b"p { margin: 0 }", headers=[("Content-Type", "text/css")]))
    assert corpus.enqueue([site.url("/lost"), site.url("/styled")], archive=True).wait(120)
    publish(corpus, out)
    tables = tables_in(out)
    assert {"duplicate", "redirected"} <= {row["kind"] for row in tables["aliases"]}
    assert any(row["nofollow"] for row in tables["links"])
    assert site.url("/a.css") in {row["url"] for row in tables["captures"] if row["is_requisite"]}
    (home,) = (row for row in tables["captures"] if row["url"] == site.url())
    assert (home["url_host_name"], home["url_path"], home["url_query"]) == (site.host, "/", None)
    assert home["url_surtkey"] == f"{','.join(reversed(site.host.split('.')))}:{home['url_port']})/"

    before = files_in(out)
    idle = corpus.publish(out)
    assert (idle.urls, idle.files_written, files_in(out)) == (0, 0, before)

    # A 304 costs its own captures, and nothing else.
    untouched = listed(out, "documents", "links", "aliases")
    refetch(corpus, batch, site, {"/p3": Reply(status=304)})
    assert (publish(corpus, out).urls, listed(out, "documents", "links", "aliases")) == (1, untouched)
    (unmodified,) = (row for row in tables_in(out)["captures"] if row["fetch_status"] == 304)
    files = {path.name: path.read_bytes() for path in files_of(corpus)}
    assert record_at(files.get, unmodified, "body")[1] == corpus.document(site.url("/p3")).body

    # The change feed has none of these: the same text in new bytes, a redirect that moves, and another batch.
    refetch(corpus, batch, site, {"/advert": with_advert(text), "/old": Reply.redirect("/p2", 301)})
    assert corpus.enqueue(site.url("/p4"), name="also", max_depth=0).wait(120)
    publish(corpus, out)

    refetch(corpus, batch, site, {"/p1": edited(corpus, site, "/p1", "/p5"), "/p2": Reply(status=410)})
    corpus.set_host(site.host, drop="p:first-of-type")
    publish(corpus, out)
    assert corpus.reprocess().changed
    publish(corpus, out)

    servers = servers_of(corpus)
    expired = apply_retention(servers.engine, replace(servers.settings(), retention=1e-6))
    assert expired.versions and expired.files
    publish(corpus, out)


def test_what_is_erased_leaves_the_files_once_its_readers_have_had_their_time(corpus, out, grow):
    secret, shared = story(), page()
    bystander, _ = grow()
    site, _ = grow(secret=with_advert(secret), first=shared)
    _, batch = grow(second=shared)  # its body lies in a record of the first
    publish(corpus, out)
    began_on = listed(out)

    told = longline("purge", site.host, *on_data(corpus))
    assert f"The tables in {out} may still hold what was erased: `longline publish {out} --grace 0" in told.stderr
    report = publish(corpus, out)
    assert site.host not in {row["url_host_name"] for row in tables_in(out)["captures"]}
    assert report.files_waiting and set(began_on) <= set(files_in(out))
    assert holds(files_in(out).values(), secret)

    current = (out / "current.json").read_bytes()
    assert corpus.publish(out, grace=0).files_deleted == report.files_waiting
    assert not holds(files_in(out).values(), secret)
    assert set(files_in(out)) == {"corpus.json", "current.json", *listed(out)}
    assert (out / "current.json").read_bytes() == current

    assert batch.delete().tables == [str(out)]
    publish(corpus, out)
    assert bystander.url() in {row["url"] for row in tables_in(out)["documents"]}


def test_ranges_split_as_they_grow_and_a_round_touches_only_its_own(corpus, out, grow, monkeypatch):
    monkeypatch.setattr(range_plan, "MOST_URLS", 16)
    chance, sites, counts = random.Random(5), [], []
    for _ in range(3):
        sites.append(grow(14))
        site, batch = chance.choice(sites)
        targets = [f"/p{number}" for number in chance.sample(range(1, 14), 3)]
        refetch(corpus, batch, site, {target: edited(corpus, site, target) for target in targets})
        publish(corpus, out, grace=0)
        ranges = json.loads((out / "current.json").read_text())["ranges"]
        assert max(one["urls"] for one in ranges) <= 16
        assert max(len(parts) for one in ranges for parts in one["parts"].values()) == 1
        counts.append(len(ranges))
    assert counts[0] < counts[-1]

    before = set(listed(out, "documents"))
    refetch(corpus, batch, site, {"/p1": edited(corpus, site, "/p1")})
    assert (publish(corpus, out).urls, len(set(listed(out, "documents")) - before)) == (1, 1)
    corpus.purge(site.host)
    publish(corpus, out)


def test_a_killed_command_leaves_the_last_round_and_the_next_run_clears_up(corpus, out, grow):
    grow()
    corpus.publish(out)
    before, tables = files_in(out), tables_in(out)
    grow()
    with workers_stuck_at_links(corpus) as stuck, running("publish", out, *on_data(corpus)) as command:
        stuck()
        command.kill()
        command.wait()
        leftovers = files_in(out).keys() - before.keys()
    assert leftovers and tables_in(out) == tables
    assert publish(corpus, out).round == 2
    assert not leftovers & files_in(out).keys()


def test_a_round_outlives_its_workers_and_a_second_publisher_waits_for_it(corpus, out, grow):
    grow()
    corpus.publish(out)
    grow()
    with ThreadPoolExecutor() as threads:
        with workers_stuck_at_links(corpus) as stuck:
            first = threads.submit(corpus.publish, out, grace=0)
            stuck()
            second = threads.submit(corpus.publish, out, grace=0)
            written = files_in(out).keys()
            ours = [one for one in workers_of(os.getpid(), "prefork") if str(servers_of(corpus).where) in _about(one)]
            children = [one for one in ours if one.parent() in ours]
            assert children
            for child in children:
                child.kill()
            wait_until(lambda: set(os.listdir(out / "parts")) - {Path(path).name for path in written})
            assert not second.done()
        assert (first.result().round, second.result().round, second.result().files_written) == (2, 2, 0)
    assert_in_step(corpus, tables_in(out))
    assert set(files_in(out)) == {"corpus.json", "current.json", *listed(out)}


def _about(process):
    with contextlib.suppress(psutil.Error):
        return " ".join(file.path for file in process.open_files())
    return ""


@pytest.mark.parametrize("lands", [False, True])
def test_a_crash_on_either_side_of_the_commit_loses_no_change(corpus, out, grow, monkeypatch, caplog, lands):
    corpus.publish(out)
    grow(1)
    put = _InFolder.put

    def crash(self, name, data):
        if lands:
            put(self, name, data)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_InFolder, "put", crash)
        corpus.publish(out)
    assert publish(corpus, out).urls == 1
    assert "anew" not in caplog.text


def test_tables_that_the_log_does_not_fit_are_written_anew(corpus, out, grow, tmp_path, caplog):
    corpus.publish(out)
    shutil.copytree(out, tmp_path / "backup")
    grow(1)
    corpus.publish(out)
    shutil.rmtree(out)
    (tmp_path / "backup").rename(out)
    publish(corpus, out)
    assert "anew, as the corpus has no log" in caplog.text

    grow(1)
    (out / listed(out, "documents")[0]).write_bytes(b"rot")
    with pytest.raises(LonglineError, match=r"\.part is damaged: delete it"):
        corpus.publish(out)
    (out / listed(out, "documents")[0]).unlink()
    publish(corpus, out)
    assert "anew, as some of their files are missing" in caplog.text

    grow(1)
    query(corpus, "UPDATE publication_log SET logged_at = now() - interval '31 days'")
    with servers_of(corpus).engine.begin() as connection:
        wait_until(
            lambda: publications.lapse_abandoned(connection) or publications.find(connection, str(out))[1] is None
        )
    grow(1)
    assert query(corpus, "SELECT 1 FROM publication_log") == []
    publish(corpus, out)

    corpus.forget_tables(out)
    with pytest.raises(LonglineError, match="knows of no tables"):
        corpus.forget_tables(out)


def test_a_damaged_page_fails_the_round_unless_it_is_skipped(corpus, out, grow, caplog):
    corpus.publish(out)
    site, _ = grow(2)
    place = corpus.document(site.url("/p1"))._stored.places["text"]
    with open(servers_of(corpus).settings().storage.folder / place.file, "r+b", buffering=0) as file:
        sound = os.pread(file.fileno(), 20, place.start + 30)
        os.pwrite(file.fileno(), bytes(20), place.start + 30)
        try:
            with pytest.raises(LonglineError, match=r"cannot read .*/p1: .* or add --skip-damaged"):
                corpus.publish(out)
            report = corpus.publish(out, skip_damaged=True)
        finally:
            os.pwrite(file.fileno(), sound, place.start + 30)
    assert (report.round, report.damaged, f"left out {site.url('/p1')}" in caplog.text) == (2, 1, True)
    assert {row["url"] for row in tables_in(out)["documents"] if row["host"] == site.host} == {site.url()}


def test_a_write_that_began_before_the_first_round_is_in_it(corpus, out, grow):
    grow(1)
    with ThreadPoolExecutor() as threads, transaction(corpus, "UPDATE versions SET title = 'Late'") as writer:
        first = threads.submit(corpus.publish, out)
        wait_until(lambda: query(corpus, "SELECT 1 FROM publications"))
        writer.commit()
        first.result()
    assert {row["title"] for row in tables_in(out)["documents"]} == {"Late"}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"notes.txt": "mine"}, "holds notes.txt, which is no part"),
        ({"current.json": "{}"}, "holds current.json, which"),
        ({"corpus.json": "[]"}, "holds corpus.json, which"),
        ({f"parts/{'a' * 32}.part": "mine"}, "holds parts/a+.part, which"),
        ({"corpus.json": '{"corpus": "other"}', f"parts/{'a' * 32}.part": ""}, "the tables of another corpus"),
    ],
)
def test_what_is_not_ours_is_refused_and_left_alone(corpus, out, files, words):
    (out / "parts").mkdir(parents=True)
    for name, content in files.items():
        (out / name).write_text(content)
    before = files_in(out)
    with pytest.raises(LonglineError, match=words):
        corpus.publish(out, grace=0)
    assert (files_in(out), query(corpus, "SELECT 1 FROM publications")) == (before, [])


def test_bad_arguments_and_a_missing_extra_are_named(corpus, out, monkeypatch):
    for address in ("", "gs://bucket/tables", "s3://", Path("s3://bucket/tables")):
        with pytest.raises(UsageError, match="bad destination"):
            corpus.publish(address)
    with pytest.raises(UsageError, match="bad grace"):
        corpus.publish(out, grace="soon")
    out.write_text("mine")
    with pytest.raises(LonglineError, match=r"cannot publish to .*tables: Not a directory"):
        corpus.publish(out)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(UsageError, match=r"longline\[parquet\]"):
        corpus.publish(out)


@pytest.mark.parametrize("has_copy", [False, True])
def test_a_folder_that_the_workers_do_not_share_is_named(corpus, out, tmp_path, monkeypatch, has_copy):
    """The command's files lie elsewhere than the path leads the workers."""
    own = _InFolder(tmp_path / "own")
    own.address = str(out)
    if has_copy:
        corpus.publish(out)
        corpus.forget_tables(out)
    monkeypatch.setattr(rounds, "destination_at", lambda *_: own)
    with pytest.raises(LonglineError, match="every worker must see the folder at the same path"):
        corpus.publish(out)
    assert not (tmp_path / "own" / "current.json").exists()
    assert out.exists() == has_copy


def test_follow_keeps_the_tables_current_through_a_failed_round(corpus, out, grow):
    with running("publish", out, "--follow", "--every", 0, "--json", *on_data(corpus)) as command:
        assert json.loads(command.stdout.readline())["round"] == 1
        (out / "stray").touch()
        wait_until(lambda: "holds stray" in command.stderr.readline())
        grow(1)
        (out / "stray").unlink()
        assert json.loads(command.stdout.readline())["round"] == 2
    assert_in_step(corpus, tables_in(out))


def test_the_manual_s_recipes_read_the_present_rows_and_globs_read_none(corpus, out, grow):
    site, batch = grow()
    corpus.publish(out)
    refetch(corpus, batch, site, {"/p1": edited(corpus, site, "/p1")})
    rows = corpus.publish(out).rows
    blocks = re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text().replace("/srv/tables", str(out)), re.DOTALL)
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        for block in (block for language, block in blocks if language == "sql"):
            assert database.execute(block).fetchall()
        assert database.execute("SELECT count(*) FROM published('links')").fetchone() == (rows["links"],)
        for glob in ("documents/*", "**/*.parquet", "parts/*"):
            with pytest.raises(duckdb.Error):
                database.execute(f"FROM read_parquet('{out}/{glob}')").fetchall()
    names = {"storage": servers_of(corpus).settings().storage.folder}
    for block in (block for language, block in blocks if language == "python" and "spark" not in block):
        exec(block, names)
    assert isinstance(names["documents"].head(1), pyarrow.Table)
    assert names["documents"].count_rows() == rows["documents"]
    assert names["body"] == corpus.history(names["capture"]["url"])[0].document.body
