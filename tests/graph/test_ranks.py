"""The table of ranks, on a real PostgreSQL."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest
from graph.rig import key, query, ranks, row, store, write
from sqlalchemy import event, text

from longline.query.graph import link_graph, snapshot
from longline.query.graph.pagerank import rank_if_older, rank_pages, refresh_ranks
from longline.state.db.engine import open_engine
from longline.state.db.locks import RANKING_LOCK, take_lock


def ranked_at(engine):
    return query(engine, "SELECT ranked_at FROM corpus")[0][0]


def test_a_corpus_of_several_chunks_ranks_as_in_networkx(engine, monkeypatch):
    monkeypatch.setattr(link_graph, "_SCORES_AT_ONCE", 500)
    rng = random.Random(1)
    links = {page: rng.sample(range(1200), rng.randrange(8)) for page in range(1200)}
    store(engine, *(row(page, targets, nofollow=[7]) for page, targets in links.items()))
    graph = nx.DiGraph({key(page): [key(link) for link in targets if link != page] for page, targets in links.items()})
    assert rank_pages(engine) == 1200
    assert ranks(engine) == pytest.approx(nx.pagerank(graph, tol=1e-13, max_iter=1000), rel=1e-5)
    assert query(engine, "SELECT ranked_pages FROM corpus") == [(1200,)]


def test_pages_that_are_no_longer_live_lose_their_rank(engine):
    store(engine, row(0, [1]), row(1))
    rank_pages(engine)
    store(engine, row(1, state="gone"))
    assert (rank_pages(engine), ranks(engine)) == (1, {key(0): 1})
    store(engine, row(0, state="gone"), row(2, state="redirected", location=0))
    assert (rank_pages(engine), ranks(engine)) == (0, {})


def test_pages_and_links_come_from_one_snapshot(engine, monkeypatch):
    store(engine, row(0), row(1))
    followed_links = snapshot.followed_links

    def while_the_crawl_goes_on(connection):
        store(engine, row(0, [1]), row(2, [1]))
        return followed_links(connection)

    monkeypatch.setattr(snapshot, "followed_links", while_the_crawl_goes_on)
    rank_pages(engine)
    assert ranks(engine) == {key(0): 0.5, key(1): 0.5}


def test_readers_and_the_crawl_go_on_while_the_ranks_are_replaced(engine):
    store(engine, row(0))
    rank_pages(engine)
    store(engine, row(1))
    meanwhile = []

    @event.listens_for(engine, "after_cursor_execute")
    def before_the_commit(_connection, _cursor, statement, *_):
        if statement.startswith("UPDATE corpus"):
            with engine.begin() as other:
                other.execute(text("SET LOCAL lock_timeout = '5s'"))
                write(other, row(0, [2]), row(2))
                meanwhile.extend(other.execute(text("SELECT url_id, pagerank, ranked_pages FROM ranks, corpus")))

    assert rank_pages(engine) == 2
    assert meanwhile == [(key(0), 1, 1)]


def test_several_may_rank_at_once(engine):
    store(engine, *(row(page, [page // 2]) for page in range(500)))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rank_pages, [engine] * 8)) == [500] * 8
    assert sum(ranks(engine).values()) == pytest.approx(1)


def test_beat_does_not_wait_for_a_ranking_that_is_under_way(engine):
    store(engine, row(0))
    with engine.begin() as other:
        take_lock(other, RANKING_LOCK)
        rank_if_older(engine, 0)
        assert ranks(engine) == {}
    rank_if_older(engine, 0)
    assert ranks(engine) == {key(0): 1}


def test_a_page_that_is_purged_during_a_ranking_gets_no_rank(engine):
    store(engine, row(0), row(1))
    assert rank_pages(engine, lambda step: query(engine, "DELETE FROM pages WHERE url_id = :id", id=key(1))) == 1
    assert list(ranks(engine)) == [key(0)]


def test_a_refresh_ranks_only_after_a_change(engine):
    store(engine, row(0), row(1))
    refresh_ranks(engine)
    first = ranked_at(engine)
    refresh_ranks(engine)
    assert (ranked_at(engine), ranks(engine)) == (first, {key(0): 0.5, key(1): 0.5})
    store(engine, row(0, [1]))
    refresh_ranks(engine)
    assert ranks(engine)[key(1)] > 0.6
    query(engine, "DELETE FROM pages WHERE url_id = :id", id=key(1))
    refresh_ranks(engine)
    assert ranks(engine) == {key(0): 1}


def test_a_change_that_commits_after_the_snapshot_is_not_forgotten(engine):
    store(engine, row(0), row(1))
    with engine.begin() as slow:
        write(slow, row(0, [1]))
        rank_pages(engine)
    assert ranks(engine)[key(1)] == 0.5
    refresh_ranks(engine)
    assert ranks(engine)[key(1)] > 0.6


def test_a_refresh_leaves_a_large_corpus_alone(engine):
    store(engine, row(0), row(1), row(2, state="failed"))
    refresh_ranks(engine, most_pages=1)
    assert ranks(engine) == {}
    refresh_ranks(engine, most_pages=2)
    assert len(ranks(engine)) == 2


@pytest.mark.parametrize("option", ["role%3Dpg_read_all_data", "default_transaction_read_only%3Don"])
def test_a_refresh_does_nothing_for_a_user_who_may_only_read(engine, database_url, option):
    store(engine, row(0))
    reader = open_engine(f"{database_url}&options=-c{option}")
    refresh_ranks(reader)
    assert (ranks(reader), ranked_at(reader)) == ({}, None)
    reader.dispose()


def test_a_refresh_with_nothing_to_do_loads_no_arithmetic(engine, database_url):
    store(engine, row(0))
    rank_pages(engine)
    program = """if True:
        import sys
        from longline.state.db.engine import open_engine
        from longline.query.graph.pagerank import refresh_ranks
        refresh_ranks(open_engine(sys.argv[1]))
        print([name for name in ("numpy", "duckdb") if name in sys.modules])
    """
    assert subprocess.check_output([sys.executable, "-c", program, database_url], text=True, timeout=60) == "[]\n"
