"""PageRank on DuckDB alone, against networkx."""

import random
import tempfile

import networkx as nx
import pytest
from graph.rig import key

from longline import LonglineError
from longline.core.urls.packed_links import pack_links, unpack_links
from longline.query.graph import link_graph
from longline.query.graph.id_arrays import as_ids, as_url_ids, unpack_many
from longline.query.graph.scratch_database import scratch_database


def packed(page, links):
    return bytes.fromhex(pack_links(page, links)[2:])


def scores_of(links, aliases):
    pages = list(links)
    with scratch_database() as database:
        graph = link_graph.LinkGraph(database)
        graph.add_aliases(list(aliases), list(aliases.values()))
        for start in range(0, len(pages), 70):
            part = pages[start : start + 70]
            graph.add_documents(part, [packed(page, links[page]) for page in part])
        return {page: score for ids, scores in graph.pagerank() for page, score in zip(ids, scores, strict=True)}


@pytest.mark.parametrize("seed", range(16))
def test_random_graphs_rank_as_in_networkx_on_arrays_and_on_tables(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(link_graph, "_ARRAY_BYTES", seed % 2 * 10**9)
    urls = [key(number) for number in range([1, 10, 100, 400][seed // 2 % 4])]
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

    scores = scores_of(links, aliases)
    assert scores == pytest.approx(nx.pagerank(graph, tol=1e-13, max_iter=1000), rel=1e-5)
    assert sum(scores.values()) == pytest.approx(1)


def test_a_long_chain_ends_at_its_document_and_a_loop_nowhere():
    chain = {key(number + 1): key(number) for number in range(10, 110)} | {key(10): key(0)}
    loops = {key(2): key(3), key(3): key(2), key(4): key(4), key(5): key(2)}
    links = {key(0): [key(number) for number in range(2, 6)], key(1): [key(110)]}
    assert scores_of(links, chain | loops) == pytest.approx({key(0): 1.85 / 2.85, key(1): 1 / 2.85})


def test_many_lists_unpack_as_each_does_alone():
    pages = [key(number) for number in range(4)]
    lists = [packed(pages[0], map(key, range(20))), packed(pages[1], []), b"", packed(pages[3], [key(4)])]
    places, targets = unpack_many(as_ids(pages), lists)
    expected = [(place, link) for place in range(4) for link in unpack_links(pages[place], lists[place])]
    assert sorted(zip(places.tolist(), as_url_ids(targets), strict=True)) == sorted(expected)


def test_a_killed_jobs_files_go_with_the_next_job_and_a_running_ones_stay(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (killed := tmp_path / "longline-ranking-killed").mkdir()
    (killed / "graph.duckdb").touch()
    with scratch_database(), scratch_database():
        assert (len(list(tmp_path.iterdir())), killed.exists()) == (2, False)
    assert list(tmp_path.iterdir()) == []


def test_a_full_temporary_folder_is_named():
    with pytest.raises(LonglineError, match=r"cannot rank in .*TMPDIR"), scratch_database() as database:
        database.execute("SET memory_limit = '20MB'; SET max_temp_directory_size = '1MB'")
        database.execute("CREATE TEMP TABLE large AS SELECT random() FROM range(10_000_000)")
