"""`verify` finds each kind of damage and only that, and `--requeue` heals it."""

import gzip
import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from pipeline.archive import files_of, query, records_of, refetch, servers_of
from pipeline.in_process import command
from pipeline.rig import page, verdict

from longline import Crawler, LonglineError
from longline.core.urls.keys import url_id
from longline.query.verify import row_check as row_checks
from longline.query.verify.check import verify
from longline.query.verify.record_check import CorruptRecord, unpack_record
from longline.runtime.removal.retention import apply_retention
from longline.state.warc.record_format import digest_of, split_response
from longline.testweb import Reply


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    with Crawler(tmp_path_factory.mktemp("verify"), delay=0, detect_mirrors=False, parse_processes=1) as crawler:
        yield crawler


@pytest.fixture
def store(corpus, site):
    """The pages honour conditional requests."""

    def route(target, reply):
        tagged = Reply(reply.body, headers=[*reply.headers, ("ETag", '"1"')])
        site.route(target, lambda request: Reply(status=304) if "If-None-Match" in request.headers else tagged)

    def run(replies):
        for target, reply in replies.items():
            route(target, reply)
        batch = corpus.enqueue(map(site.url, replies))
        assert batch.wait(120)
        return batch

    return run


def check(corpus, **options):
    return verify(servers_of(corpus).engine, servers_of(corpus).settings(), **options)


def place_of(corpus, url, column="record"):
    [(name, start, length)] = query(
        corpus,
        f"""SELECT name, start, r.length FROM versions v JOIN records r ON r.id = v.{column}
            JOIN warc_files f ON f.id = file_id WHERE url = '{url}' ORDER BY fetched_at LIMIT 1""",
    )
    return servers_of(corpus).settings().storage.folder / name, start, length


def flip(path, position):
    with path.open("r+b") as file:
        file.seek(position)
        byte = file.read(1)[0]
        file.seek(position)
        file.write(bytes([byte ^ 0x10]))


def rot(corpus, url, column="record"):
    path, start, length = place_of(corpus, url, column)
    flip(path, start + length // 2)


def assert_clean(corpus):
    report = check(corpus)
    assert (report.findings, report.waiting, report.unknown) == ([], 0, 0)
    assert records_of(corpus), "another program reads all the files too"
    return report


def test_a_rotted_body_is_healed_for_every_page_that_shares_it(corpus, store, site):
    same = page()
    batch, data = store({"/": same, "/copy": same, "/sound": page()}), servers_of(corpus).where
    assert corpus.recrawl(site.url()) and batch.wait(120)
    assert corpus.history(site.url())[0].confirmed_at
    assert_clean(corpus)
    rot(corpus, site.url())
    with pytest.raises(LonglineError, match="damaged"):
        _ = corpus.document(site.url("/copy")).body

    found = command("verify", "--json", "--data", data)
    report = json.loads(found.stdout)
    assert (found.returncode, report["damage"], report["damaged_pages"]) == (1, {"rotted_record": 1}, 2)
    assert (report["findings"][0]["url"], verdict(corpus, site.url())) == (site.url(), ("stored", None))
    mended = command("verify", "--requeue", "--data", data)
    assert (mended.returncode, "Queued 2 pages again" in mended.stdout) == (1, True)
    assert (verdict(corpus, site.url()), check(corpus).waiting) == (("failed", "damaged"), 2)
    assert [document.url for document in batch.documents()] == [site.url("/sound")]

    assert batch.wait(120)
    for target in ("/", "/copy"):
        assert [version.document.body for version in corpus.history(site.url(target))] == [same.body] * 2
    report = assert_clean(corpus)
    assert (report.healed, report.lost, batch.progress().stored, batch.progress().duplicate) == (2, 0, 2, 1)
    corpus.purge(site.url())
    assert corpus.document(site.url("/copy")).body == same.body
    assert_clean(corpus)


def test_what_a_fetch_cannot_bring_back_is_named_as_lost(corpus, store, site):
    batch = store({target: page() for target in ("/changed", "/down", "/text", "/old")})
    refetch(corpus, batch, site, {"/old": page()})
    for target in ("/changed", "/down", "/old"):
        rot(corpus, site.url(target))
    rot(corpus, site.url("/text"), "text_record")
    site.route("/changed", page())
    site.route("/down", Reply(status=403))
    assert check(corpus, requeue=True).requeued == 3
    assert batch.wait(120)

    assert {loss.url: loss.why for loss in assert_clean(corpus).losses} == {
        site.url("/changed"): "the page has changed since",
        site.url("/old"): "the page has changed since",
        site.url("/down"): "the page is now failed (http_403)",
    }
    assert len({version.document.text for version in corpus.history(site.url("/text"))}) == 1
    assert len([document.text for document in batch.documents()]) == 3
    with pytest.raises(LonglineError, match="bytes are lost"):
        _ = corpus.history(site.url("/old"))[0].document.body
    said = command("verify", "--data", servers_of(corpus).where)
    assert (said.returncode, "Lost for good: 3 versions" in said.stdout) == (0, True)
    corpus.purge(site.host)
    assert assert_clean(corpus).lost == 0


def test_harm_to_whole_files(corpus, store, site):
    batch = store({"/": (reply := page())})

    def heals(kind):
        assert check(corpus, requeue=True, force=True).damage == {kind: 1}
        assert batch.wait(120)
        assert corpus.document(site.url()).body == reply.body
        assert_clean(corpus)

    def newest():
        [(name,)] = query(
            corpus,
            f"""SELECT name FROM versions v JOIN records r ON r.id = text_record JOIN warc_files f ON f.id = file_id
                WHERE url = '{site.url()}' AND superseded_at IS NULL""",
        )
        return servers_of(corpus).settings().storage.folder / name

    with newest().open("ab") as file:
        file.write(b"a write under way")
    assert check(corpus).clean
    query(corpus, "UPDATE warc_files SET sealed = true")
    heals("overlong_file")
    flip(newest(), 40)
    heals("rotted_filler")
    path, start, _ = place_of(corpus, site.url(), "text_record")
    query(corpus, "UPDATE warc_files SET sealed = true")
    path.write_bytes(path.read_bytes()[: start + 10])
    heals("short_file")
    newest().unlink()
    heals("missing_file")


def test_a_folder_that_is_not_mounted_is_not_written_off(corpus, store):
    store({"/": page()})
    folder = servers_of(corpus).settings().storage.folder
    away = folder.rename(folder.with_name("away"))
    report = check(corpus, requeue=True)
    away.rename(folder)
    assert (report.clean, report.requeued, "--force" in report.troubles[0]) == (False, 0, True)
    (folder / "stranger.warc.gz").write_bytes(gzip.compress(b"WARC"))
    report = check(corpus, requeue=True)
    (folder / "stranger.warc.gz").unlink()
    assert (report.clean, report.unknown_files) == (True, [str(folder / "stranger.warc.gz")])


VERSION = "FROM versions WHERE url_id = '{id}'"
DANGLING = {
    "page_without_version": f"DELETE {VERSION}",
    "page_without_links": "UPDATE pages SET links = decode(rpad('ff', 16, 'f') || '0000' || '00000000', 'hex') "
    "WHERE url_id = '{id}'",
    "version_without_record": f"DELETE FROM records WHERE id = (SELECT text_record {VERSION})",
    "revisit_without_body": "UPDATE versions SET payload_digest = NULL WHERE url_id = '{id}'",
    "body_without_record": f"DELETE FROM records WHERE id = (SELECT record {VERSION})",
    "record_without_file": f"UPDATE records SET file_id = 0 WHERE id = (SELECT record {VERSION})",
    "wrong_body": "UPDATE versions SET size = size - 1 WHERE url_id = '{id}'",
    "stored_twice": f"""INSERT INTO versions (url_id, fetched_at, seconds, url, notes)
                        SELECT url_id, fetched_at - interval '1 s', 0, url, notes {VERSION}""",
    "confirmation_without_record": "INSERT INTO confirmations VALUES ('{id}', now(), now(), gen_random_uuid())",
}


def test_dangling_rows_are_found_and_mended(corpus, store, site, monkeypatch):
    monkeypatch.setattr(row_checks, "_CHUNK", 2)
    replies = {f"/{kind}": page() for kind in DANGLING}
    batch = store(replies)
    for kind, statement in DANGLING.items():
        query(corpus, statement.format(id=uuid.UUID(url_id(site.url(f"/{kind}")))))
    report = check(corpus, requeue=True)
    assert (set(report.damage), report.troubles) == ({*DANGLING, "stray_record", "unlisted_bytes"}, [])
    assert batch.wait(120)
    assert sorted(document.body for document in batch.documents()) == sorted(r.body for r in replies.values())
    assert_clean(corpus)


def test_digests_find_what_the_gzip_check_cannot(corpus, store, site):
    store({"/": page()})
    path, start, length = place_of(corpus, site.url())
    [(record,)] = query(corpus, f"SELECT replace(record::text, '-', '') FROM versions WHERE url = '{site.url()}'")
    plain = gzip.decompress(path.read_bytes()[start : start + length])
    assert b"</html>" in split_response(unpack_record(gzip.compress(plain), record).block)[1]
    with pytest.raises(CorruptRecord, match="another record"):
        unpack_record(gzip.compress(plain), "0" * 32)
    altered = plain.replace(b"</html>", b"</HTML>")
    with pytest.raises(CorruptRecord, match="WARC-Block-Digest"):
        unpack_record(gzip.compress(altered), record)
    digest = digest_of(altered.partition(b"\r\n\r\n")[2][:-4]).encode()
    with pytest.raises(CorruptRecord, match="WARC-Payload-Digest"):
        unpack_record(gzip.compress(re.sub(rb"(?<=Block-Digest: )\S+", digest, altered)), record)


def test_no_false_alarm_beside_a_crawl_retention_and_purges(corpus, store, site):
    pairs = {f"/{number}": (page(), page()) for number in range(10)}
    batch, servers = store({target: pair[0] for target, pair in pairs.items()}), servers_of(corpus)
    before = files_of(corpus)

    def churn():
        for turn in range(1, 5):
            refetch(corpus, batch, site, dict.fromkeys(pairs, pairs["/0"][turn % 2]))
            corpus.purge(site.url(pairs.popitem()[0]))

    def meanwhile(work):
        while not churning.done():
            work()

    def clean():
        apply_retention(servers.engine, replace(servers.settings(), retention=1e-6))

    def look():
        report = check(corpus)
        assert (report.findings, report.unknown_files) == ([], [])

    with ThreadPoolExecutor(3) as pool:
        churning = pool.submit(churn)
        for job in [pool.submit(meanwhile, work) for work in (clean, look)] + [churning]:
            job.result()
    assert files_of(corpus) != before


def test_a_rotted_body_that_no_other_page_shares_is_healed(corpus, store, site):
    batch = store({"/": (own := page())})
    rot(corpus, site.url())
    assert check(corpus, requeue=True).damage == {"rotted_record": 1}
    assert batch.wait(120)
    assert [version.document.body for version in corpus.history(site.url())] == [own.body] * 2
    assert assert_clean(corpus).healed == 1
