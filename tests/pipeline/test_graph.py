"""The link graph of a real crawl."""

import networkx as nx
import pytest
from pipeline.rig import longline, page
from sqlalchemy import text

from longline.core.urls.keys import url_id
from longline.query.document_filters import Filters
from longline.query.graph.edges import Edge, edges
from longline.query.graph.pagerank import refresh_ranks
from longline.testweb import Reply


@pytest.fixture
def engine(crawler):
    return crawler._open(create=True).engine


def test_a_crawl_ranks_as_in_networkx(crawl, crawler, engine, new_site):
    site, other = new_site(), new_site()
    nofollow = '<meta name="robots" content="nofollow">'
    site.route("/", page("/", "/a", "/b", "/old", "/missing", "/shy", other.url()))
    site.route("/a", page("/older", "/copy"))
    site.route("/b", same := page("/", "/copy"))
    site.route("/copy", same)
    site.route("/older", Reply.redirect("/old", 301))
    site.route("/old", Reply.redirect("/new", 301))
    site.route("/new", page("/old"))
    site.route("/shy", page("/a", head=nofollow))
    other.route("/", page(site.url("/new"), site.url("/old"), site.url("/a")))
    crawl(site.url(), other.url())
    assert crawler.why(site.url("/copy")).duplicate_of == site.url("/b")

    home, a, b, new, shy = (site.url(target) for target in ("/", "/a", "/b", "/new", "/shy"))
    graph = nx.DiGraph({home: [a, b, new, shy, other.url()], a: [new, b], b: [home], other.url(): [new, a]})
    refresh_ranks(engine)
    with engine.connect() as connection:
        everything = dict(connection.execute(text("SELECT url_id, pagerank FROM ranks")).all())
    assert sum(everything.values()) == pytest.approx(1)
    hosts = {url_id(url)[:16] for url in graph}
    ours = {page: rank for page, rank in everything.items() if page[:16] in hosts}
    # Other tests' sites have no links to these or from them, and so only scale their scores.
    share = sum(ours.values())
    expected = {url_id(url): rank * share for url, rank in nx.pagerank(graph, tol=1e-13, max_iter=1000).items()}
    assert ours == pytest.approx(expected, rel=1e-4)


def test_edges_name_every_link_fetched_or_not(crawl, engine, new_site):
    site, outside, apart = new_site(), new_site(), new_site()
    site.route("/", page("/shy", "/old", "/missing", outside.url("/x")))
    site.route("/shy", page("/hidden", head='<meta name="robots" content="nofollow">'))
    site.route("/old", Reply.redirect("/shy"))
    apart.route("/", page("/y"))
    batch = crawl(site.url())
    crawl(apart.url())

    targets = [site.url("/shy"), site.url("/old"), site.url("/missing"), outside.url("/x")]
    expected = [Edge(site.url(), url, False) for url in targets] + [Edge(site.url("/shy"), site.url("/hidden"), True)]
    assert sorted(edges(engine, Filters(batches=(batch._id,)))) == sorted(expected)
    assert {*expected, Edge(apart.url(), apart.url("/y"), False)} <= set(edges(engine))
    assert outside.targets() == []


def test_the_command_says_where_the_ranks_came_from(crawl, data, site, tmp_path):
    site.route("/", page())
    crawl(site.url())
    (scores := tmp_path / "scores.csv").write_text(f"url_id,pagerank\n{url_id(site.url())},1\n")
    assert longline("ranks", "load", scores, "--data", data).stdout == "Loaded the ranks of 1 document\n"
    assert longline("ranks", "--data", data).stdout.startswith("Loaded the ranks of 1 document at 20")
    assert longline("ranks", "compute", "--data", data).stdout.startswith("Ranked ")
    assert longline("ranks", "--data", data).stdout.startswith("Computed the ranks of ")
