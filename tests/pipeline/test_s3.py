"""WARC files in a bucket, on a real S3 server."""

import gzip
import io
import pickle
import sys
import time
from collections import Counter

import pytest
from msgspec.structs import replace
from pipeline.archive import files_of, query, refetch, servers_of, story, with_advert
from pipeline.published import assert_in_step, holds, read_tables
from pipeline.rig import fetched, page, rows, tree, wait_until, workers_of
from process_watch import variable_of
from s3_server import KEY, SECRET, Gate, S3Server, use_only_the_test_server
from servers.rig import kill_at_once
from warcio import ArchiveIterator

from longline import Crawler, LonglineError, UsageError
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.process_stages import ProcessStages
from longline.query.verify.check import verify
from longline.runtime.preflight import require_ready
from longline.runtime.removal.retention import apply_retention
from longline.state.warc import bucket
from longline.state.warc.object_writer import sweep_orphans
from longline.state.worker_trouble import trouble_key
from longline.testweb import Reply, TestWeb

PREFIX = "crawl/"
LEASE = 2


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        use_only_the_test_server(patch, server.endpoint)
        with server:
            yield server


@pytest.fixture(scope="module")
def gate(s3):
    with Gate(s3) as gate:
        yield gate


@pytest.fixture(scope="module")
def corpus(tmp_path_factory, gate):
    """It has local files from before it was given a bucket."""
    data = tmp_path_factory.mktemp("objects")
    with Crawler(data, delay=0, detect_mirrors=False, lease_seconds=LEASE) as crawler, TestWeb() as web:
        site = web.site(address="127.2.0.1")
        crawler.early = {site.url(target): story() for target in ("/", "/kept")}
        for url, text in crawler.early.items():
            site.route(url.removeprefix(site.url("")), with_advert(text))
        assert crawler.enqueue(list(crawler.early)).wait(120)
        query(
            crawler,
            f"""INSERT INTO settings VALUES ('s3_url', '', '"s3://corpus/{PREFIX}"', now()),
                ('s3_endpoint', '', '"{gate.endpoint}"', now())""",
        )
        time.sleep(1.1)  # the workers' settings are a second old
        yield crawler


@pytest.fixture(autouse=True)
def _open_gate(gate):
    yield
    gate.fault = None


def check(corpus, **options):
    return verify(servers_of(corpus).engine, servers_of(corpus).settings(), **options)


def expire(corpus, **settings):
    report = apply_retention(servers_of(corpus).engine, replace(servers_of(corpus).settings(), **settings))
    assert report.troubles == []
    return report


def in_bucket(s3, text):
    return any(text.split()[0].encode() in gzip.decompress(data) for data in s3.objects(PREFIX).values())


def assert_each_once(s3, corpus, site, targets):
    """By another program's reading of the bucket, and by our own."""
    urls = Counter()
    for data in s3.objects(PREFIX).values():
        for record in ArchiveIterator(io.BytesIO(data), check_digests="raise"):
            record.content_stream().read()
            if record.rec_type in ("response", "revisit"):
                urls[record.rec_headers["WARC-Target-URI"]] += 1
    assert {url: n for url, n in urls.items() if url.startswith(site.url())} == dict.fromkeys(map(site.url, targets), 1)
    report = check(corpus)
    assert (report.findings, report.unknown_files) == ([], [])


def work_until(batch, condition):
    wait_until(lambda: batch.wait(0) or condition())
    assert condition()


def test_visits_share_objects_and_an_export_reads_them_in_few_requests(corpus, s3, gate, new_site):
    sites = [new_site() for _ in range(20)]
    urls = [site.url(target) for site in sites for target in tree(site, 4)]
    local, uploads = files_of(corpus), gate.count("PUT")
    batch = corpus.enqueue(site.url() for site in sites)
    assert batch.wait(120)
    assert gate.count("PUT") - uploads <= 10, "there were 40 visits"
    assert files_of(corpus) == local

    reads = gate.count("GET")
    exported = rows("export", "--batch", batch.name, "--data", servers_of(corpus).where)
    assert sorted(row["url"] for row in exported if row["text"]) == sorted(urls)
    assert gate.count("GET") - reads <= 30
    document = pickle.loads(pickle.dumps(next(batch.documents())))
    assert document.title in document.html
    assert_each_once(s3, corpus, sites[0], ["/", "/p1", "/p2", "/p3"])


def test_a_lone_crawl_never_waits_for_company(corpus, site):
    query(corpus, "INSERT INTO settings VALUES ('s3_wait', '', '60', now())")
    try:
        time.sleep(1.1)
        tree(site, 4, fan=1)
        assert corpus.enqueue(site.url()).wait(59)
    finally:
        query(corpus, "DELETE FROM settings WHERE key = 's3_wait'")


def test_a_failing_bucket_is_waited_out_for_longer_than_a_lease(corpus, s3, gate, site):
    targets, servers = tree(site, 6), servers_of(corpus)

    def trouble():
        return (servers.redis.get(trouble_key(servers.prefix)) or b"").decode()

    gate.fault = "down"
    batch = corpus.enqueue(site.url())
    work_until(batch, lambda: "does not answer" in trouble())
    [(expiry,)] = query(corpus, "SELECT max(expires_at) FROM visits")
    gate.fault = "full"
    work_until(batch, lambda: "may be full" in trouble() and query(corpus, f"SELECT now() > '{expiry}'")[0][0])
    assert (batch.progress().stored, SECRET in trouble()) == (0, False)
    with pytest.raises(LonglineError, match="does not answer"):
        gate.fault = "down"
        check(corpus, requeue=True)
    gate.fault = None
    assert batch.wait(120)
    assert sorted(fetched(site)) == sorted(targets)
    assert_each_once(s3, corpus, site, targets)


def test_a_kill_between_upload_and_commit_leaves_an_orphan_that_is_swept(corpus, s3, gate, site):
    targets, servers = tree(site, 6), servers_of(corpus)
    gate.fault = "mute"
    batch = corpus.enqueue(site.url())
    work_until(batch, lambda: gate.muted)
    orphan = gate.muted[-1]
    sweep_orphans(servers.engine, servers.settings().storage)
    assert (orphan in s3.objects(PREFIX), batch.progress().stored) == (True, 0), "its upload is still under way"
    uploaders = [one for one in workers_of(None, "prefork") if variable_of(one, "LONGLINE_DATA") == servers.where]
    assert uploaders
    kill_at_once(uploaders)
    gate.fault = None
    assert batch.wait(120)
    assert orphan not in s3.objects(PREFIX)
    assert_each_once(s3, corpus, site, targets)

    s3.client.put_object(Bucket="corpus", Key=PREFIX + orphan, Body=b"a frozen process sent this late")
    query(corpus, "UPDATE uploads SET swept_at = swept_at - interval '25 hours'")
    expire(corpus)
    assert (orphan in s3.objects(PREFIX), query(corpus, "SELECT count(*) FROM uploads")) == (False, [(0,)])


def test_a_store_that_is_delivered_twice_counts_once(corpus, s3, gate, site):
    site.route("/", page())
    gate.fault = "mute"
    batch, muted = corpus.enqueue(site.url()), len(gate.muted)
    work_until(batch, lambda: len(gate.muted) > muted)
    second = ProcessStages(servers_of(corpus))
    for (token,) in query(corpus, "SELECT replace(token::text, '-', '') FROM visits WHERE kind = 'page'") * 2:
        second.store({"host": site.host, "pages": 1, "visit": token})
    wait_until(lambda: query(corpus, "SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0])
    gate.fault = None
    assert batch.wait(120)
    second.finish()
    assert_each_once(s3, corpus, site, ["/"])


def test_a_visit_that_cannot_be_stored_does_not_hold_up_its_company(corpus, new_site):
    sites = [new_site() for _ in range(4)]
    for site in sites:
        site.route("/", page())
    query(corpus, f"ALTER TABLE versions ADD CONSTRAINT planted CHECK (url <> '{sites[0].url()}')")
    try:
        batch = corpus.enqueue(site.url() for site in sites)
        work_until(batch, lambda: batch.progress().stored == 3)
    finally:
        query(corpus, "ALTER TABLE versions DROP CONSTRAINT planted")
    assert batch.wait(120)
    assert [fetched(site) for site in sites[1:]] == [["/"]] * 3


def test_tables_in_a_bucket_follow_a_purge_and_point_into_its_objects(corpus, s3, gate, site):
    secret, tables = story(), "s3://corpus/tables"
    site.route("/", page("/secret"))
    site.route("/secret", with_advert(secret))
    assert corpus.enqueue(site.url()).wait(120)
    s3.client.put_object(Bucket="corpus", Key="taken/notes/a.txt", Body=b"mine")
    with pytest.raises(LonglineError, match="holds notes/, which is no part"):
        corpus.publish("s3://corpus/taken")
    assert s3.objects("taken/") == {"notes/a.txt": b"mine"}

    def warc_file(name):
        return s3.objects(PREFIX).get(name) or (servers_of(corpus).settings().storage.folder / name).read_bytes()

    corpus.publish(tables)
    assert holds(s3.objects("tables/").values(), secret)
    assert corpus.purge(site.url("/secret")).tables == [tables]
    gate.fault = "full"
    with pytest.raises(LonglineError, match=r"cannot publish to s3://corpus/tables: .* 507"):
        corpus.publish(tables)
    gate.fault = None
    assert corpus.publish(tables, grace=0).round == 2
    objects = s3.objects("tables/")
    assert not holds(objects.values(), secret)
    assert_in_step(corpus, read_tables(objects.__getitem__), warc_file)


def test_history_retention_merging_and_purges(corpus, s3, site):
    old, secret, same = story(), story(), page(words=300)
    for target, reply in {"/": with_advert(old), "/original": same, "/secret": with_advert(secret)}.items():
        site.route(target, reply)
    batch = corpus.enqueue(map(site.url, ["/", "/original", "/secret"]))
    assert batch.wait(120)
    refetch(corpus, batch, site, {"/": same, "/secret": Reply(status=304)})
    held = corpus.document(site.url("/"))
    assert corpus.history(site.url("/"))[0].document.text.startswith(old[:32])

    sweep_orphans(servers_of(corpus).engine, servers_of(corpus).settings().storage)  # left by failed commits
    before = len(s3.objects(PREFIX))
    # A page that turns into a copy of another has that one asked for again, as a witness.
    superseded = sum(len(corpus.history(site.url(target))) - 1 for target in ("/", "/original"))
    report = expire(corpus, retention=1e-6)
    assert (report.versions, in_bucket(s3, old), len(s3.objects(PREFIX))) == (superseded, False, 1)
    assert report.merged >= before - report.files

    s3.client.put_bucket_versioning(Bucket="corpus", VersioningConfiguration={"Status": "Enabled"})
    for target in ("/original", "/secret"):
        corpus.purge(site.url(target))
    assert not any(in_bucket(s3, text) for text in (secret, site.url("/original")))
    kept = s3.client.list_object_versions(Bucket="corpus", Prefix=PREFIX)
    assert (sorted(v["Key"] for v in kept["Versions"]), kept.get("DeleteMarkers", [])) == (
        [PREFIX + name for name in sorted(s3.objects(PREFIX))],
        [],
    )
    assert held.body == same.body
    assert_each_once(s3, corpus, site, ["/"])


def test_local_files_stay_readable_and_move_to_the_bucket_when_they_are_rewritten(corpus, s3):
    (purged, secret), (kept, text) = corpus.early.items()
    for path in files_of(corpus):  # as a user does who gives up the disk
        s3.client.put_object(Bucket="corpus", Key=PREFIX + path.name, Body=path.read_bytes())
    assert corpus.document(purged).text.startswith(secret[:32])
    corpus.purge(purged)
    assert not any(secret[:32].encode() in gzip.decompress(path.read_bytes()) for path in files_of(corpus))
    assert (in_bucket(s3, secret), in_bucket(s3, text)) == (False, True)
    assert corpus.document(kept).text.startswith(text[:32])
    assert check(corpus).clean


def test_rotted_and_missing_objects_are_found_and_healed(corpus, s3, site):
    site.route("/", reply := page())
    before = set(s3.objects(PREFIX))
    batch = corpus.enqueue(site.url(), recrawl="never")
    for harm, kind in ((lambda data: data[:-20] + bytes(20), "rotted_record"), (None, "missing_file")):
        assert batch.wait(120)
        name, data = max(
            (item for item in s3.objects(PREFIX).items() if item[0] not in before), key=lambda i: len(i[1])
        )
        before = set(s3.objects(PREFIX))
        if harm:
            s3.client.put_object(Bucket="corpus", Key=PREFIX + name, Body=harm(data))
        else:
            s3.client.delete_object(Bucket="corpus", Key=PREFIX + name)
        report = check(corpus, requeue=True)
        assert (report.damage, report.requeued, report.troubles) == ({kind: 1}, 1, [])
        assert report.findings[0].file == f"s3://corpus/{PREFIX}{name}"
        before = set(s3.objects(PREFIX))
    assert batch.wait(120)
    assert (check(corpus).clean, corpus.document(site.url()).body) == (True, reply.body)
    s3.client.put_object(Bucket="corpus", Key=f"{PREFIX}other.warc.gz", Body=b"not ours")
    assert check(corpus).unknown_files == [f"s3://corpus/{PREFIX}other.warc.gz"]
    s3.client.delete_object(Bucket="corpus", Key=f"{PREFIX}other.warc.gz")


@pytest.mark.parametrize(
    ("environment", "settings", "cause"),
    [
        ({}, {"s3_url": "s3://absent"}, "no such bucket"),
        ({"AWS_SECRET_ACCESS_KEY": "wrong-secret"}, {}, "secret key is wrong"),
        ({"AWS_ACCESS_KEY_ID": "wrong-key"}, {}, "does not know the access key"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, {}, "no credentials were found"),
        ({"AWS_PROFILE": "absent"}, {}, "could not be found"),
    ],
)
def test_a_faulty_set_up_is_named_without_its_secrets(s3, tmp_path, monkeypatch, environment, settings, cause):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    bucket._client.cache_clear()
    try:
        with pytest.raises(LonglineError, match=cause) as raised:
            require_ready(Settings(**{"data": str(tmp_path), "s3_url": "s3://corpus"} | settings))
    finally:
        bucket._client.cache_clear()
    assert not any(word in str(raised.value) for word in (KEY, SECRET, "wrong-"))


def test_a_missing_extra_and_bad_addresses_are_usage_errors(s3, tmp_path, monkeypatch):
    for settings in ({"s3_url": "corpus/x"}, {"s3_url": "s3://a:pass@b/"}, {"s3_endpoint": "http://a:pass@127.0.0.1"}):
        with pytest.raises(UsageError, match="expected") as raised:
            Crawler(tmp_path, **settings)
        assert "pass@" not in str(raised.value)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(UsageError, match="`s3` extra"):
        require_ready(Settings(data=str(tmp_path), s3_url="s3://corpus"))


def test_ranks_load_from_a_jobs_folder_in_a_bucket(corpus, s3, crawl, site):
    liked, other = map(site.url, tree(site, 2))
    batch = crawl(liked, using=corpus)
    for name, content in {"_SUCCESS": "", "part-0.csv": f"url_id,pagerank\n{url_id(liked)},3\n"}.items():
        s3.client.put_object(Bucket="corpus", Key=f"scores/{name}", Body=content.encode())
    for source in ("s3a://corpus/scores/", "s3://corpus/scores/part-0.csv"):
        assert corpus.load_ranks(source) == 1
    assert {one.url: one.pagerank for one in batch.documents()} == {liked: 1, other: None}
    assert corpus.compute_ranks() > 1
