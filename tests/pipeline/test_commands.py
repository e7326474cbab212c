"""The command line, as a user types it."""

import gzip
import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from pipeline.rig import fetched, longline, markup, page, rows, tree

from longline import UsageError
from longline.core.reasons import MEANINGS
from longline.core.settings.model import Settings
from longline.runtime.private_servers.private import PrivateServers

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A folder in which the demo has run, and what that printed. Its servers stay up, to spare their starts."""
    folder = tmp_path_factory.mktemp("demo")
    done = longline("demo", "--delay", 0, cwd=folder)
    assert done.returncode == 0, done.stderr
    with PrivateServers(folder / "longline-data"):
        yield folder, done.stdout


def test_the_summary_says_what_was_kept_and_why_not_and_its_advice_works(demo):
    folder, said = demo
    assert "has 24 documents" in said
    for reason in ("robots", "scope", "exact_duplicate", "near_duplicate", "not_html", "http_404", "redirect"):
        assert re.search(rf"^ +1 +\w+ +{reason} ", said, re.MULTILINE), reason
    advice = re.findall(r"^  longline (.*?) +#", said, re.MULTILINE)
    assert [longline(*command.split(), cwd=folder).returncode for command in advice] == [0, 0]
    assert len((folder / "pages.jsonl").read_text().splitlines()) == 24


def test_status_loads_nothing_that_only_a_crawl_or_another_command_needs(demo):
    script = "import atexit, sys, longline.cli.main as cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "status"], cwd=demo[0], capture_output=True, text=True)
    assert "24 documents" in done.stdout, done.stderr
    heavy = {"celery", "numpy", "scipy", "rich", "requests", "gevent", "alembic", "tldextract", "longline.cli.crawl"}
    assert heavy & set(done.stdout.split()) == set()


def test_a_mistyped_command_gets_a_suggestion(tmp_path):
    done = longline("statsu", cwd=tmp_path)
    assert (done.returncode, "Did you mean 'status'" in done.stderr) == (2, True)


def test_export_why_and_show_agree(demo):
    folder, _ = demo
    everything = rows("export", "--format", "jsonl", "--all", cwd=folder)
    assert len(everything) == 26
    assert set(everything[0]) >= {"id", "url", "host", "status", "fetched_at", "title", "description", "published_at"}
    assert set(everything[0]) >= {"text", "language", "content_hash", "depth", "batches", "duplicate_of"}
    copy = next(row for row in everything if row["url"].endswith("/puffin/print"))
    [found] = rows("why", copy["url"], "--json", cwd=folder)
    assert (found["state"], found["duplicate_of"]) == ("duplicate", copy["duplicate_of"])
    assert copy["duplicate_of"] in longline("why", copy["url"], cwd=folder).stdout
    assert copy["text"] in longline("show", copy["url"], cwd=folder).stdout
    assert rows("why", "http://nowhere.test/", "--json", cwd=folder)[0]["state"] == "unknown"
    assert longline("show", "http://nowhere.test/", cwd=folder).returncode == 1


def test_the_summary_stays_out_of_an_export_to_dev_stdout(site, tmp_path):
    tree(site, 3)
    assert len(rows("crawl", site.url(), "--delay", 0, "-o", "/dev/stdout", cwd=tmp_path)) == 3


def test_data_and_json_count_wherever_they_stand(demo, tmp_path):
    data = demo[0] / "longline-data"
    assert rows("batches", "--json", "--data", data, "list", cwd=tmp_path)[0][0]["name"] == "demo"
    assert longline("--data", data, "hold-files", "--", "echo", "held", cwd=tmp_path).stdout == "held\n"


def test_a_report_to_dev_stdout_is_appended_where_the_shell_appends(demo, tmp_path):
    with open(tmp_path / "log", "a") as log:
        print("before", file=log, flush=True)
        command = [sys.executable, "-m", "longline", "report", "-o", "/dev/stdout"]
        subprocess.run(command, cwd=demo[0], stdout=log, check=True)
    assert (tmp_path / "log").read_text().lower().startswith("before\n<!doctype html>")


def test_a_typed_url_means_the_same_to_every_call(crawler, crawl, site):
    site.route("/", page())
    crawl(site.url())
    assert crawler.why(site.url().removeprefix("http://")).state == "stored"
    assert crawler.why("   " + site.url().replace("http:", "https:")).state == "unknown"
    for call in (crawler.why, crawler.document, crawler.history, crawler.purge):
        with pytest.raises(UsageError, match="as text, not as int"):
            call(7)


def test_the_listings_count_the_same(demo):
    folder, _ = demo
    assert rows("status", "--json", cwd=folder)[0]["stored"] == 24
    assert re.search(r"demo +done +24 ", longline("batches", "list", cwd=folder).stdout)
    assert longline("batches", "show", "demo", "--seeds", cwd=folder).stdout.count("stored") == 3
    assert "tea.localhost" in longline("hosts", cwd=folder).stdout


def test_settings_come_from_the_file_then_the_environment_then_the_corpus(demo, tmp_path):
    data = demo[0] / "longline-data"

    def delay(**environment):
        return tuple(rows("config", "get", "--json", "--data", data, cwd=tmp_path, **environment)[0]["delay"].values())

    assert delay() == (1, "default")  # the flag of the demo's run ended with it
    (tmp_path / "longline.toml").write_text("delay = 2")
    assert delay() == (2, "longline.toml")
    assert delay(LONGLINE_DELAY="3") == (3, "LONGLINE_DELAY")
    assert longline("config", "set", "delay", 4, "--data", data).returncode == 0
    assert delay(LONGLINE_DELAY="3")[0] == 4
    assert longline("config", "unset", "delay", "--data", data).returncode == 0
    assert delay()[0] == 2


def test_seed_files_are_read_as_saved_and_a_bad_line_stops_nothing(new_site, tmp_path):
    first, second, third = sites = [new_site() for _ in range(3)]
    for site in sites:
        site.route("/", page())
    table = f"Name;Address\r\nOne;{first.url()}\r\nOdd;not a url\r\nTwo;{second.url().removeprefix('http://')}\r\n"
    (tmp_path / "seeds.csv.gz").write_bytes(gzip.compress(table.encode("utf-16")))
    done = longline("crawl", "--seeds", "seeds.csv.gz", "--seeds", "-", "-o", "-", cwd=tmp_path, stdin=third.url())
    assert sorted(json.loads(line)["url"] for line in done.stdout.splitlines()) == sorted(site.url() for site in sites)
    assert "seeds.csv.gz, line 3: " in done.stderr


def test_max_time_stops_a_crawl_and_a_bare_crawl_carries_on(new_site, tmp_path):
    site = new_site()
    targets = tree(site, 30)
    assert longline("crawl", site.url(), "--max-time", 1, cwd=tmp_path).stdout.startswith("Stopped by --max-time")
    assert longline("crawl", "--delay", 0, cwd=tmp_path).stdout.startswith("Finished")
    assert sorted(fetched(site)) == sorted(targets)


def test_crawled_text_cannot_steer_the_terminal(crawl, site, data):
    site.route("/", markup("<meta charset=utf-8><title>a\x1b]0;x\x07</title><p>b\x1b[2J\x9b31m\u202ec</p>"))
    crawl(site.url())
    for command in (["show", site.url()], ["show", site.url(), "--json"], ["why", site.url()]):
        done = longline(*command, "--data", data)
        assert done.returncode == 0
        assert not set(done.stdout) & set("\x1b\x07\x9b\u202e")


URL = "http://a.test/"  # each mistake is caught before anything is fetched
MISTAKES = [
    (["crawl", "ftp://a.test/"], 2, "ftp"),
    (["crawl", "http://[bad"], 2, "bad URL"),
    (["crawl", URL, "--frobnicate"], 2, "--frobnicate"),
    (["crawl", URL, "--max-pages", "many"], 2, "--max-pages"),
    (["crawl", URL, "--scope", "world"], 2, "world"),
    (["crawl", URL, "--include", "("], 2, "regular expression"),
    (["crawl", URL, "--delay", "-1"], 2, "delay"),
    (["crawl", URL, "--set", "dealy=1"], 2, "dealy"),
    (["crawl", URL, "--max-age", "soon"], 2, "soon"),
    (["crawl", "--seeds", "absent.txt"], 2, "absent.txt"),
    (["crawl", URL, "-o", "absent/pages.jsonl"], 1, "absent"),
    (["crawl", URL, "--data", "/dev/null/data"], 1, "/dev/null/data"),
    (["status"], 1, "longline-data"),
    (["crawl"], 1, "longline-data"),
]


@pytest.mark.parametrize(("arguments", "code", "cause"), MISTAKES)
def test_a_mistake_gets_one_line_that_names_it(arguments, code, cause, tmp_path):
    done = longline(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (code, "", 1), done.stderr
    assert cause in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_server_that_is_away_gets_one_line_without_the_password(by_url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        where = f"me:secret@127.0.0.1:{closed.getsockname()[1]}"
        for change, cause in (
            ({"LONGLINE_DATABASE_URL": f"postgresql://{where}/corpus"}, "PostgreSQL"),
            ({"LONGLINE_REDIS_URL": f"redis://{where}"}, "Redis"),
            ({"LONGLINE_REDIS_URL": ""}, "LONGLINE_REDIS_URL"),
        ):
            done = longline("migrate", **by_url | change)
            assert (done.returncode > 0, done.stderr.count("\n")) == (True, 1), done.stderr
            assert cause in done.stderr
            assert "secret" not in done.stderr


def test_the_manual_has_every_reason_and_setting():
    assert [name for name in MEANINGS if f"`{name}`" not in (DOCS / "reasons.md").read_text()] == []
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in (DOCS / "settings.md").read_text()] == []


@pytest.mark.parametrize("arguments", [["export", "--fields", "+html"], ["report"], ["status", "--watch"], ["--help"]])
def test_a_command_ends_quietly_when_its_reader_has_left(demo, arguments):
    assert unread(demo[0], *arguments) == (0, "")


def test_a_crawl_still_exports_when_nobody_reads_its_summary(demo, tmp_path):
    assert unread(demo[0], "crawl", "--name", "demo", "-o", tmp_path / "all.jsonl")[0] == 0
    assert len((tmp_path / "all.jsonl").read_text().splitlines()) == 24


def test_verify_still_tells_of_damage_when_nobody_reads_it(demo):
    warc = next((demo[0] / "longline-data" / "warc").rglob("*.warc.gz"))
    aside = warc.rename(warc.with_suffix(".aside"))
    try:
        assert unread(demo[0], "verify")[0] == 1
    finally:
        aside.rename(warc)


def unread(folder, *arguments):
    """The exit code and the errors of a command whose standard output is a pipe without a reader."""
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        command = [sys.executable, "-m", "longline", *arguments]
        done = subprocess.run(command, cwd=folder, stdout=pipe, stderr=subprocess.PIPE, text=True, timeout=60)
    return done.returncode, done.stderr
