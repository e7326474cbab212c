"""A real S3 server that stumbles, or will not delete."""

import pytest
from pipeline.rig import rows, tree
from s3_server import Gate, S3Server, use_only_the_test_server

from longline import Crawler, LonglineError
from longline.core.settings.storage_location import S3Place
from longline.state.settings.stored import set_value
from longline.state.warc import bucket

PREFIX = "crawl/"


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3Server(tmp_path_factory.mktemp("s3"))
    with pytest.MonkeyPatch.context() as patch:
        use_only_the_test_server(patch, server.endpoint)
        with server:
            yield server


@pytest.fixture
def gate(s3):
    with Gate(s3) as gate:
        yield gate


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def corpus(folder, gate):
    with Crawler(folder, delay=0, parse_processes=1) as crawler:
        with crawler._open(create=True).engine.begin() as connection:
            set_value(connection, "s3_url", f"s3://corpus/{PREFIX}")
            set_value(connection, "s3_endpoint", gate.endpoint)
        crawler._open().settings.refresh()
        yield crawler


def test_an_export_and_verify_outlast_broken_downloads_and_a_busy_server(corpus, folder, gate, site, monkeypatch):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")  # for the commands, whose own retries are then all that they have
    targets = tree(site, 6)
    batch = corpus.enqueue([site.url()])
    assert batch.wait(120)
    gate.hiccups = ["cut", 503, 503, 500]
    assert (len(rows("export", "--batch", batch.name, "--data", folder)), gate.hiccups) == (len(targets), [])
    gate.hiccups = [503, 503, "cut"]
    assert (len(rows("verify", "--json", "--data", folder)), gate.hiccups) == (1, [])


def test_a_read_gives_up_in_the_end_and_at_once_if_it_is_refused(s3, gate, monkeypatch):
    place = bucket.Bucket(S3Place("corpus", "reads/", gate.endpoint))
    place.put("a.warc.gz", b"0123456789")
    gate.hiccups = [403, 403]
    with pytest.raises(OSError, match="denied"):
        place.read("a.warc.gz", 0, 10)
    assert gate.hiccups == [403]
    monkeypatch.setattr(bucket, "_READ_PATIENCE", 0.5)
    gate.hiccups = ["cut"] * 100
    with pytest.raises(OSError, match="the download broke off"):
        place.read("a.warc.gz", 0, 10)


def test_a_bucket_that_cannot_delete_is_refused_before_anything_is_written(s3, gate):
    s3.client.create_bucket(Bucket="locked", ObjectLockEnabledForBucket=True)
    locked = bucket.Bucket(S3Place("locked", "", gate.endpoint))
    locked.require_writable()  # the lock alone does no harm
    retention = {"ObjectLockEnabled": "Enabled", "Rule": {"DefaultRetention": {"Mode": "COMPLIANCE", "Days": 1}}}
    s3.client.put_object_lock_configuration(Bucket="locked", ObjectLockConfiguration=retention)
    with pytest.raises(LonglineError, match="take the default retention off the bucket"):
        locked.require_writable()
    assert not {"Versions", "DeleteMarkers"} & s3.client.list_object_versions(Bucket="locked").keys()

    gate.fault = "keeps"
    with pytest.raises(LonglineError, match=r"deleting is denied.*let the credentials delete"):
        bucket.Bucket(S3Place("corpus", "kept/", gate.endpoint)).require_writable()
    assert s3.objects("kept/") == {}


def test_the_doctor_tries_the_bucket_that_the_corpus_names(corpus, folder, s3, gate):
    def storage():
        with Crawler(folder, chromium="/no/such/chromium") as other:
            return next(check for check in other.doctor().checks if check.name == "storage")

    assert (storage().status, ".probe" in s3.objects(PREFIX)) == ("ok", False)
    gate.fault = "keeps"
    assert storage().status == "error"
