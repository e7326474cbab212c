"""The released manual's programs that reach past `__all__` still run, with the members that it shows. No servers."""

from urllib.request import urlopen

import pytest
import requests_cache

from longline import Crawler, LonglineError, UsageError, errors
from longline.fetch.adapter import Adapter, exact_request, from_session
from longline.fetch.client import Client, HttpOptions
from longline.fetch.dns import Resolver
from longline.fetch.guard import is_public
from longline.seeds.reader import read_seeds
from longline.testweb import Reply, TestWeb
from longline.testweb.generated import generate, page_target
from longline.testweb.scripted import scripted_site


@pytest.fixture
def web():
    with TestWeb() as web:
        yield web


@pytest.fixture
def client():
    with Client(HttpOptions(user_agent="longline"), Resolver(), lambda host, ip: not is_public(ip)) as client:
        yield client


def test_the_client_gets_a_page(web, client):
    site = web.site()
    site.route("/", Reply(b"Hello", headers={"Content-Type": "text/html"}))
    response = client.get(site.url())
    assert (response.status, response.cut, list(response.notes), response.body) == (200, None, [], b"Hello")
    assert site.log[0].headers["user-agent"] == "longline"


def test_the_adapter_works_beneath_requests_cache(web, client):
    site = web.site()
    site.route("/%7e", Reply.text("Hello"))
    assert isinstance(client.adapter, Adapter)
    for adapter, body in ((client.adapter, b"Hello"), (client.adapter_for(max_bytes=2), b"He")):
        with requests_cache.CachedSession(backend="memory") as session:
            session.mount("http://", adapter)
            response = from_session(session.send(exact_request(site.url("/%7e")), allow_redirects=False))
        assert (response.status, response.body) == (200, body)


def test_seed_lines_have_their_fields(tmp_path):
    file = tmp_path / "sites.csv"
    file.write_text("url,weight\nhttps://example.org/,2\nno url,1\n")
    good, bad = read_seeds(str(file))
    assert (good.number, good.url, good.error, good.weight) == (2, "https://example.org/", None, 2)
    assert (bad.number, bad.url, bool(bad.error), "no url" in bad.text) == (3, None, True, True)
    with pytest.raises(UsageError):
        read_seeds(str(tmp_path / "missing.csv"))


def test_generated_and_scripted_sites_are_served(web, client):
    sites = generate(web, hosts=2, pages_per_host=10, page_bytes=45_000, links=8, latency=0)
    assert client.get(sites[0].url(page_target(7))).status == 200
    site = web.site()
    scripted_site(site, pages=20, fan=4)["/pages/3"].text = "News, behind the same shell."
    with urlopen(site.url("/api/pages/3")) as response:
        assert b"News, behind the same shell." in response.read()


def test_errors_are_the_same_classes_by_either_path():
    assert (errors.LonglineError, errors.UsageError) == (LonglineError, UsageError)
    with pytest.raises(errors.UsageError):
        Crawler(no_such_setting=1)
