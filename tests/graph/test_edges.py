"""The stream of edges, on a real PostgreSQL."""

from graph.rig import key, query, row, store, url

from longline.query.document_filters import Filters
from longline.query.graph import edges as module
from longline.query.graph.edges import Edge, edges


def name(engine, numbers):
    statement = "INSERT INTO urls SELECT * FROM unnest(CAST(:ids AS uuid[]), :urls)"
    query(engine, statement, ids=list(map(key, numbers)), urls=list(map(url, numbers)))


def test_an_empty_corpus_has_no_edges(engine):
    assert list(edges(engine)) == list(edges(engine, Filters(batches=(1,)))) == []


def test_a_long_stream_is_whole_and_of_one_snapshot(engine, monkeypatch):
    monkeypatch.setattr(module, "_HELD_LINKS", 50)
    name(engine, range(300))
    store(engine, *(row(page, [page + 1, page + 5], nofollow=[299]) for page in range(250)))
    stream = edges(engine)
    first = next(stream)
    query(engine, "DELETE FROM pages; DELETE FROM urls")
    assert sorted([first, *stream]) == sorted(
        Edge(url(page), url(link), link == 299) for page in range(250) for link in (page + 1, page + 5, 299)
    )


def test_a_stream_that_is_dropped_frees_its_connection(engine):
    name(engine, range(3))
    store(engine, row(0, [1, 2]))
    stream = edges(engine)
    next(stream)
    stream.close()
    assert engine.pool.checkedout() == 0


def test_only_documents_are_sources_and_only_known_urls_are_targets(engine):
    name(engine, range(4))
    store(engine, row(0, [3, 99]), row(1, [3], state="duplicate", original=0), row(2, [3], state="skipped"))
    assert sorted(edges(engine)) == [Edge(url(0), url(3), False), Edge(url(1), url(3), False)]


def test_a_batch_has_the_links_of_the_pages_that_it_reached(engine):
    name(engine, range(4))
    store(engine, row(0, [3]), row(1, [3]), row(2, [3]))
    statement = "INSERT INTO members (url_id, batch_id, reached, depth, state) VALUES (:id, :batch, :reached, 0, 'x')"
    for page, batch, reached in [(0, 1, True), (1, 1, False), (1, 2, True), (2, 2, True)]:
        query(engine, statement, id=key(page), batch=batch, reached=reached)
    assert list(edges(engine, Filters(batches=(1,)))) == [Edge(url(0), url(3), False)]
