"""PageRank without a database, against networkx."""

import random

import networkx as nx
import pytest
from graph.rig import key

from longline.core.urls.packed_links import pack_links, unpack_links
from longline.query.graph import matrix
from longline.query.graph.nodes import NOWHERE, Nodes, as_ids, as_url_ids, unpack_many


def packed(page, links):
    return bytes.fromhex(pack_links(page, links)[2:])


def nodes_of(documents, aliases):
    return Nodes(as_ids(documents), as_ids(aliases), as_ids(aliases.values()))


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_rank_as_in_networkx(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(matrix, "_BLOCK_LINKS", rng.choice([1, 500, 10**6]))
    urls = [key(number) for number in range(rng.choice([1, 2, 10, 100, 400]))]
    count = rng.randint(1, len(urls))
    aliases = {alias: rng.choice(urls) for alias in urls[count:] if rng.random() < 0.8}
    links = {page: rng.sample(urls, min(len(urls), rng.choice([0, 1, 3, 30]))) for page in urls[:count]}

    graph = nx.DiGraph()
    graph.add_nodes_from(links)
    for page, targets in links.items():
        for target in targets:
            for _ in aliases:
                target = aliases.get(target, target)
            if target in links and target != page:
                graph.add_edge(page, target)

    nodes = nodes_of(links, aliases)
    pages = rng.sample(list(links), count)
    parts = [pages[start : start + 17] for start in range(0, count, 17)]
    chunks = (matrix.columns_of(nodes, part, [packed(page, links[page]) for page in part]) for part in parts)
    scores = dict(zip(as_url_ids(nodes.documents), matrix.pagerank(count, chunks), strict=True))
    assert scores == pytest.approx(nx.pagerank(graph, tol=1e-13, max_iter=1000), rel=1e-5)
    assert sum(scores.values()) == pytest.approx(1)


@pytest.mark.parametrize("hops", [1, 2, 3, 4, 7, 8, 9, 100])
def test_a_chain_of_any_length_ends_at_its_document(hops):
    nodes = nodes_of([key(0)], {key(number + 1): key(number) for number in range(hops)})
    assert nodes.find(as_ids([key(hops), key(hops + 1)])).tolist() == [0, NOWHERE]


def test_a_loop_ends_nowhere():
    nodes = nodes_of([key(0)], {key(1): key(2), key(2): key(1), key(3): key(3), key(4): key(1)})
    assert nodes.find(as_ids(map(key, range(5)))).tolist() == [0, NOWHERE, NOWHERE, NOWHERE, NOWHERE]


def test_many_lists_unpack_as_each_does_alone():
    pages = [key(number) for number in range(4)]
    lists = [packed(pages[0], map(key, range(20))), packed(pages[1], []), b"", packed(pages[3], [key(4)])]
    places, targets = unpack_many(as_ids(pages), lists)
    expected = [(place, link) for place in range(4) for link in unpack_links(pages[place], lists[place])]
    assert sorted(zip(places.tolist(), as_url_ids(targets), strict=True)) == sorted(expected)
