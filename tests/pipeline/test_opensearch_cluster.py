"""Real workers and commands, with OpenSearch behind TLS and a password."""

import pytest
from outside.gateway import Gateway
from outside.opensearch import shared_server
from pipeline.rig import free_port, longline, rows, running, tree, wait_until

from longline import Crawler, UsageError
from longline.query.status.metrics import metrics_of
from longline.query.status.watcher import Watcher


@pytest.mark.parametrize(
    "address", ["search:9200", "ftp://a:s3cret@b", "https://a:s3cret/x@b", "https://a:1/s3cret@b", "http://a:s3cret@"]
)
def test_a_bad_search_url_is_refused_without_showing_it(tmp_path, address):
    with pytest.raises(UsageError, match="bad value for search_url") as refused:
        Crawler(tmp_path, search_url=address)
    assert "s3cret" not in str(refused.value)


def test_a_server_that_is_not_there_is_named_by_search_and_by_status(by_url):
    address = f"http://127.0.0.1:{free_port()}"
    assert longline("migrate", **by_url).returncode == 0
    assert longline("config", "set", "search_url", address.replace("//", "//a:s3cret@"), **by_url).returncode == 0
    search, status, config = (longline(*words, **by_url) for words in (["search", "a"], ["status"], ["config", "get"]))
    cause = f"cannot reach OpenSearch at {address}: Connection refused"
    assert (search.returncode, cause in search.stderr) == (1, True)
    assert (status.returncode, f"Search index: its lag is not known; {cause}" in status.stdout) == (0, True)
    assert "s3cret" not in "".join(done.stdout + done.stderr for done in (search, status, config))


@pytest.mark.outside
def test_a_crawl_goes_on_while_opensearch_hangs_and_the_workers_catch_up(by_url, site, authority, tls_for, tmp_path):
    def has_caught_up():
        servers.redis.delete(f"{servers.prefix}index:resting")  # or the workers would rest for most of a minute
        return watcher.sample().search.changes == 0

    def logged():
        return "".join(path.read_text() for path in (tmp_path / "data/logs").iterdir())

    targets = tree(site, 20)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Gateway(shared_server().url, tls_for("127.0.0.1")) as gateway:
        settings = {"search_url": gateway.url, "ca_file": tmp_path / "ca.pem", "delay": 0, "parse_processes": 1}
        settings |= {"log_level": "debug", "flower_port": free_port()}
        environment = by_url | {f"LONGLINE_{name.upper()}": str(value) for name, value in settings.items()}
        gateway.fault = lambda request: "hang"
        crawler = Crawler(**{name.removeprefix("LONGLINE_").lower(): value for name, value in environment.items()})
        with crawler, Watcher(servers := crawler._open(create=True), 20) as watcher, running("up", **environment):
            wait_until(lambda: gateway.log)
            assert longline("seed", site.url(), **environment).returncode == 0
            wait_until(lambda: watcher.sample().crawl.progress.stored == len(targets))
            assert "answer within" in watcher.sample().search.trouble

            gateway.fault = lambda request: (429, {"error": "busy"}) if request.method != "GET" else None
            [status] = rows("status", "--json", **environment)
            assert status["search"]["changes"] >= len(targets)
            assert " changes behind, the oldest for " in longline("status", **environment).stdout
            gateway.fault = lambda request: None
            wait_until(has_caught_up)
            assert b"\nlongline_search_lag_changes 0.0\n" in metrics_of(watcher.sample())
        assert "Search index: up to date" in longline("status", **environment).stdout
        word = rows("export", "--fields", "text", **environment)[0]["text"].split()[0]
        found = longline("search", word, **environment)
        assert (site.url() in found.stdout, "Indexed" in found.stderr) == (True, False)
        untrusted = longline("search", word, **environment | {"LONGLINE_CA_FILE": ""})
        assert "certificate verify failed" in untrusted.stderr
    assert "the search index falls behind: cannot reach OpenSearch at https://127.0.0.1" in logged()
    assert "s3cret" not in logged()
