"""Reads the link graph as it is at one moment."""

from collections.abc import Callable

from duckdb import DuckDBPyConnection
from sqlalchemy import Engine, text

from longline.query.graph.link_graph import LinkGraph
from longline.state.page_links import followed_links

_READ_ALIASES = 10_000

_BEGIN = text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL cursor_tuple_fraction = 1")
_ALIASES = text("""
    SELECT url_id, CASE state WHEN 'duplicate' THEN original ELSE location END FROM pages
    WHERE (state = 'duplicate' AND original IS NOT NULL) OR (state = 'redirected' AND location IS NOT NULL)
""")


def read_graph(engine: Engine, database: DuckDBPyConnection, report: Callable[[int], object]) -> LinkGraph:
    """The snapshot ends before the arithmetic, through which it would keep vacuum back."""
    graph = LinkGraph(database)
    with engine.connect() as connection:
        connection.execute(_BEGIN)
        for rows in connection.execute(_ALIASES, execution_options={"yield_per": _READ_ALIASES}).partitions(
            _READ_ALIASES
        ):
            graph.add_aliases(*zip(*rows, strict=True))
        for pages in followed_links(connection):
            graph.add_documents(*zip(*pages, strict=True))
            report(graph.size)
    return graph
