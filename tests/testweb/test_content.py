import hashlib
import http.client
import itertools
import re
import socket
from contextlib import closing
from urllib.parse import urljoin, urlsplit

import pytest

from longline.core.errors import UsageError
from longline.testweb import TestWeb
from longline.testweb.demo import demo_web
from longline.testweb.generated import article, generate, page_target


def fetch(web, url):
    parts = urlsplit(url)
    [site] = [site for site in web.sites if (site.host, site.port) == (parts.hostname, parts.port)]
    with closing(http.client.HTTPConnection(site.address, site.port, timeout=10)) as connection:
        connection.request("GET", parts.path, headers={"Host": parts.netloc})
        response = connection.getresponse()
        return response.status, response.getheader("Content-Type"), response.read()


def links(url, body):
    return [urljoin(url, link.decode()) for link in re.findall(rb'<a [^>]*href="([^"]*)"', body)]


def walk(web, seeds):
    """Every reply that can be reached from the seeds without leaving their hosts."""
    found, queue = {}, list(seeds)
    while queue:
        url = queue.pop()
        if url not in found and url.startswith(tuple(seeds)):
            found[url] = fetch(web, url)
            queue += links(url, found[url][2])
    return found


def resemblance(one, other):
    first, second = (set(zip(words, words[1:], words[2:], strict=False)) for words in (one.split(), other.split()))
    return len(first & second) / len(first | second)


@pytest.mark.parametrize("words", [0, 1, 11, 12, 300, 5000])
def test_an_article_has_the_words_asked_for(words):
    assert len(article("seed", words).split()) == words


def test_an_article_is_the_same_everywhere():
    assert hashlib.sha256(article(1, 200).encode()).hexdigest()[:16] == "68f4cf5a3c4869a8"


@pytest.mark.parametrize("words", [30, 2000])
def test_articles_of_different_seeds_are_far_apart(words):
    texts = [article(seed, words) for seed in range(20)]
    assert max(resemblance(*pair) for pair in itertools.combinations(texts, 2)) < 0.2


@pytest.mark.parametrize("link_count", [1, 3, 9, 80])
def test_every_generated_page_is_reachable_within_its_host(link_count):
    with TestWeb() as web:
        site, _ = generate(web, 2, 40, links=link_count)
        pages = walk(web, [site.url("/")])
    assert set(pages) == {site.url(page_target(number)) for number in range(40)}
    assert {(status, len(body), len(links(url, body))) for url, (status, _, body) in pages.items()} == {
        (200, 45_000, link_count)
    }


def test_generated_pages_are_distinct_and_repeatable_and_a_tenth_of_links_leave_the_host():
    with TestWeb() as web:
        sites = generate(web, 3, 5)
        pages = walk(web, [site.url("/") for site in sites])
        home = sites[0].url("/")
        assert fetch(web, home) == pages[home]
        assert fetch(web, sites[0].url(page_target(5)))[0] == 404
        assert fetch(web, sites[0].url("/other-1.html"))[0] == 404
    assert len({re.search(rb"<p>(.*?)</p>", body)[1] for _, _, body in pages.values()}) == len(pages) == 15
    assert sum(not link.startswith(home) for link in links(home, pages[home][2])) == 8


def test_pages_without_links_cannot_be_generated():
    with TestWeb() as web, pytest.raises(UsageError, match="cannot reach 2 pages"):
        generate(web, 1, 2, links=0)


def test_the_demo_has_one_of_everything():
    with TestWeb() as web:
        tea, knots, birds = seeds = demo_web(web, port=0)
        pages = walk(web, seeds)
        assert b"Disallow: /private/" in fetch(web, tea + "robots.txt")[2]
        [outside] = [link for link in links(tea, pages[tea][2]) if link not in pages]
        assert fetch(web, outside)[0] == 200
    assert {site.address for site in web.sites} == {"127.0.0.1"}
    assert len(pages) == 30
    assert {url: status for url, (status, _, _) in pages.items() if status != 200} == {
        tea + "steeping": 301,
        knots + "granny-knot": 404,
    }
    assert tea + "private/recipes" in pages
    assert pages[knots + "square-knot"] == pages[knots + "reef-knot"]
    assert 0.95 < resemblance(pages[birds + "puffin"][2], pages[birds + "puffin/print"][2]) < 1
    assert pages[birds + "sightings"][1] == "text/csv"
    assert "Чай из самовара".encode("cp1251") in pages[tea + "samovar"][2]


def test_the_demo_keeps_its_port_when_it_can():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with TestWeb() as web:
            assert urlsplit(demo_web(web, port)[0]).port != port
    for _ in range(2):
        with TestWeb() as web:
            seeds = demo_web(web, port)
            assert seeds[0] == f"http://tea.localhost:{port}/"
            assert fetch(web, seeds[0])[0] == 200
