"""`longline doctor` and `Crawler.doctor`, on servers that are sound and on some that are not."""

import json
import socket
import time
import uuid
from importlib import metadata
from types import SimpleNamespace

import pytest
from pipeline.company_servers import RedisServer
from pipeline.rig import longline, page, rows
from servers.rig import sql

from longline import Crawler
from longline.runtime.doctor import machine

NO_BROWSER = "/no/such/chromium"


def examined(by_url, **changes):
    given = {name.removeprefix("LONGLINE_").lower(): value for name, value in by_url.items()}
    with Crawler(**given | {"chromium": NO_BROWSER} | changes) as crawler:
        report = crawler.doctor()
    assert report.ok == all(check.status != "error" for check in report.checks)
    return {check.name: check for check in report.checks}


def with_status(checks, status):
    return {name for name, check in checks.items() if check.status == status}


def test_a_sound_data_folder_passes_every_check(crawler, crawl, site, data):
    site.route("/", page())
    crawl(site.url())
    [report] = rows("doctor", "--json", "--data", data)
    assert (report["ok"], [check for check in report["checks"] if check["status"] != "ok"]) == (True, [])
    assert {"pooler", "privileges", "broker", "clocks", "storage", "browser"} < {c["name"] for c in report["checks"]}


def test_it_makes_no_corpus_folder_or_key(by_url, tmp_path):
    with Crawler(tmp_path / "new", chromium=NO_BROWSER) as crawler:
        assert crawler.doctor().ok
    with RedisServer(tmp_path / "redis") as redis:
        checks = examined(by_url, redis_url=redis.url)
        assert redis.ask("DBSIZE") == 0
    assert (with_status(checks, "error"), with_status(checks, "skipped")) == (set(), {"schema", "browser"})
    assert sql(by_url["LONGLINE_DATABASE_URL"], "SELECT to_regnamespace('longline')") == [(None,)]
    assert [path.name for path in tmp_path.iterdir()] == ["redis"]


def test_it_goes_on_past_every_fault_and_shows_no_password(by_url, tmp_path):
    (tmp_path / "file").touch()
    user = "user crawler on >SecretXYZ ~longline:* resetchannels &longline:* +@all"
    with RedisServer(tmp_path / "redis", user) as redis, socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        faulty = by_url | {
            "LONGLINE_DATABASE_URL": f"postgresql://crawler:SecretXYZ@127.0.0.1:{dead.getsockname()[1]}/crawl",
            "LONGLINE_REDIS_URL": f"redis://crawler:SecretXYZ@127.0.0.1:{redis.port}",
            "LONGLINE_STORAGE_DIR": str(tmp_path / "file" / "warc"),
            "LONGLINE_CA_FILE": str(tmp_path / "file"),
            "LONGLINE_RENDER": "auto",
            "LONGLINE_CHROMIUM": NO_BROWSER,
        }
        words, as_json = longline("doctor", **faulty), longline("doctor", "--json", **faulty)
    assert (words.returncode, as_json.returncode, words.stderr) == (1, 1, "")
    failed = [check["name"] for check in json.loads(as_json.stdout)["checks"] if check["status"] == "error"]
    assert failed == ["postgresql", "broker", "settings", "storage", "browser"]
    assert [line.split()[1] for line in words.stdout.splitlines() if line.startswith("error")] == failed
    assert "XYZ" not in words.stdout + as_json.stdout


def test_the_grants_that_it_names_are_enough_to_crawl_and_verify(by_url, site):
    admin, role = by_url["LONGLINE_DATABASE_URL"], f"crawler_{uuid.uuid4().hex}"
    [(database,)] = sql(admin, "SELECT current_database()")
    sql(admin, f"CREATE ROLE {role} LOGIN", f"REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC")
    own = by_url | {"LONGLINE_DATABASE_URL": admin.replace("//longline@", f"//{role}@")}
    assert examined(own)["privileges"].detail == f"Longline needs: GRANT CREATE ON DATABASE {database} TO {role}"
    assert longline("migrate", **by_url).returncode == 0
    for status in ("error", "warning"):
        check = examined(own)["privileges"]
        assert check.status == status
        sql(admin, check.detail.partition("needs: ")[2])
    assert with_status(examined(own), "error") == set()
    site.route("/", page())
    assert longline("crawl", site.url(), "--delay", 0, **own).returncode == 0
    assert (len(rows("export", "--since", 0, **own)), longline("verify", **own).returncode) == (1, 0)

    sql(admin, "UPDATE longline.warc_files SET folder = '/on/another/machine'")
    assert "must share storage_dir" in examined(own, data=by_url["LONGLINE_DATA"] + "-other")["storage"].detail
    sql(admin, "UPDATE longline.alembic_version SET version_num = '0001'")
    sql(admin, f"ALTER ROLE {role} SET default_transaction_read_only = on")
    assert with_status(examined(own), "error") == {"schema", "database"}


@pytest.mark.parametrize(("seconds", "words"), [(600, "behind"), (-600, "ahead of")])
def test_a_wrong_clock_and_a_package_of_the_wrong_version_are_errors(by_url, monkeypatch, seconds, words):
    installed = metadata.version
    monkeypatch.setattr(machine, "time", SimpleNamespace(time=lambda: time.time() + seconds))
    monkeypatch.setattr(metadata, "version", lambda name: "99" if name == "celery" else installed(name))
    checks = examined(by_url)
    assert with_status(checks, "error") == {"clocks", "packages"}
    assert f"s {words} this machine" in checks["clocks"].detail
    assert checks["packages"].detail.startswith("celery is 99: pip install 'celery")
