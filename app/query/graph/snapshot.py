"""Reads the link graph as it is at one moment, and scores its documents."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Engine, Row, TextClause, text

from longline.query.graph.matrix import columns_of, pagerank
from longline.query.graph.nodes import Nodes, as_ids, as_url_ids
from longline.state.page_links import followed_links

_READ_PAGES = 500
_YIELD_SCORES = 10_000

_Page = Row[str, Any]

_BEGIN = text("""
    SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = '1h'; SET LOCAL cursor_tuple_fraction = 1
""")
_NODES = text("""
    SELECT url_id, CASE state WHEN 'duplicate' THEN original WHEN 'redirected' THEN location END FROM pages
    WHERE state = 'stored' OR (state = 'duplicate' AND original IS NOT NULL)
       OR (state = 'redirected' AND location IS NOT NULL)
""")


def score_documents(engine: Engine) -> Iterator[tuple[list[str], list[float]]]:
    """Computes the PageRank of all live documents now. Their ids and scores then come some thousands at a time."""
    with engine.connect() as connection:
        connection.execute(_BEGIN)
        nodes = _read_nodes(connection)

        def link_lists() -> Iterator[Sequence[_Page]]:
            yield from followed_links(connection)
            connection.rollback()  # a snapshot that was held through the arithmetic would keep vacuum back

        scores = pagerank(len(nodes), (columns_of(nodes, *zip(*rows, strict=True)) for rows in link_lists()))
    parts = (slice(start, start + _YIELD_SCORES) for start in range(0, len(nodes), _YIELD_SCORES))
    return ((as_url_ids(nodes.documents[part]), scores[part].tolist()) for part in parts)


def _read_nodes(connection: Connection) -> Nodes:
    documents, aliases, leads_to = [], [], []
    for rows in _chunks(connection, _NODES):
        documents.append("".join(page for page, onward in rows if onward is None))
        aliases.append("".join(page for page, onward in rows if onward))
        leads_to.append("".join(onward for _, onward in rows if onward))
    return Nodes(as_ids(documents), as_ids(aliases), as_ids(leads_to))


def _chunks(connection: Connection, query: TextClause) -> Iterator[Sequence[_Page]]:
    return connection.execute(query, execution_options={"yield_per": _READ_PAGES}).partitions(_READ_PAGES)
