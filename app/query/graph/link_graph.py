"""The link graph in DuckDB, and PageRank over it. `spark_job` does the same on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray
from scipy.sparse import csc_array

from longline.query.graph.id_arrays import as_ids, unpack_many

DAMPING = 0.85
TOLERANCE = 1e-8  # of a round's changes, summed. They shrink by DAMPING or faster, so 118 rounds are the most
_ARRAY_BYTES = 270_000_000  # up to here the rounds run on arrays, which is several times faster
_SCORES_AT_ONCE = 10_000

# A URL's id is in two halves, and a document's node is a number.
_TABLES = """
    CREATE TABLE documents (node uinteger, host ubigint, url ubigint);
    CREATE TABLE links (source uinteger, host ubigint, url ubigint);
    CREATE TABLE aliases (host ubigint, url ubigint, next_host ubigint, next_url ubigint);
    BEGIN
"""
# An alias leads to one URL, so a walk back from the documents meets each once, and never enters a loop.
_EDGES = """
    COMMIT;
    CREATE TABLE ends AS WITH RECURSIVE walk AS (
        FROM documents
        UNION ALL SELECT node, a.host, a.url FROM aliases a JOIN walk ON (next_host = walk.host AND next_url = walk.url)
    ) FROM walk;
    CREATE TABLE resolved AS SELECT source, node AS target FROM links JOIN ends USING (host, url) WHERE node <> source;
    DROP TABLE links;
    CREATE TABLE edges AS SELECT DISTINCT source, target FROM resolved ORDER BY source;
    DROP TABLE resolved
"""
_FIRST_ROUND = """
    CREATE TEMP TABLE scores AS SELECT node, degree, CAST(1 / $size AS double) AS score, 2.0 AS change
    FROM documents LEFT JOIN (SELECT source AS node, CAST(count(*) AS uinteger) AS degree FROM edges GROUP BY 1)
    USING (node)
"""
_NEXT_ROUND = f"""
    CREATE OR REPLACE TEMP TABLE scores AS
    WITH shares AS (SELECT node AS source, {DAMPING} * score / degree AS share FROM scores WHERE degree > 0),
    passed AS (SELECT target AS node, sum(share) AS gain FROM edges JOIN shares USING (source) GROUP BY 1)
    SELECT node, degree, coalesce(gain, 0) + $jump AS score, abs(coalesce(gain, 0) + $jump - scores.score) AS change
    FROM scores LEFT JOIN passed USING (node)
"""
_TOTALS = "SELECT sum(change), coalesce(sum(score) FILTER (degree > 0), 0) FROM scores"
_BYTES_AS_ARRAYS = "SELECT 64 * count(*) + 16 * coalesce(sum(degree), 0) FROM scores"
_SCORES = "SELECT printf('%016x%016x', host, url), score FROM documents JOIN scores USING (node) ORDER BY host, url"

Scores = Iterator[tuple[Sequence[str], Sequence[float]]]  # ids and their scores, some thousands at a time


class LinkGraph:
    def __init__(self, database: DuckDBPyConnection) -> None:
        self._database = database.execute(_TABLES)
        self.size = 0

    def add_documents(self, ids: Sequence[str], packed_links: Sequence[bytes]) -> None:
        pages = as_ids(ids)
        places, targets = unpack_many(pages, packed_links)
        self._append("documents", np.arange(len(pages)) + self.size, *pages.T)
        self._append("links", places + self.size, *targets.T)
        self.size += len(pages)

    def add_aliases(self, ids: Sequence[str], next_ids: Sequence[str]) -> None:
        """Each, a redirect or a duplicate, leads to another URL."""
        self._append("aliases", *as_ids(ids).T, *as_ids(next_ids).T)

    def pagerank(self, before_round: Callable[[], object] = lambda: None) -> Scores:
        """The scores sum to 1. Several ways to one document count once, and a way back to the page not at all."""
        if not self.size:
            return iter(())
        self._database.execute(_EDGES).execute(_FIRST_ROUND, {"size": self.size})
        if self._column(_BYTES_AS_ARRAYS)[0] <= _ARRAY_BYTES:
            self._iterate_on_arrays()
        else:
            self._iterate_on_tables(before_round)
        return in_chunks(self._database.execute(_SCORES))

    def _iterate_on_tables(self, before_round: Callable[[], object]) -> None:
        while True:
            before_round()
            ((change, linking),) = self._database.execute(_TOTALS).fetchall()
            if change <= TOLERANCE:
                return
            self._database.execute(_NEXT_ROUND, {"jump": self._jump(linking)})

    def _iterate_on_arrays(self) -> None:
        degrees = self._column("SELECT CAST(coalesce(degree, 0) AS bigint) FROM scores ORDER BY node")
        targets = self._column("SELECT CAST(target AS integer) FROM edges ORDER BY source")
        starts = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
        shares = (DAMPING / np.maximum(degrees, 1)).repeat(degrees)
        matrix = csc_array((shares, targets, starts), shape=(self.size, self.size))
        scores, change = np.full(self.size, 1 / self.size), 2.0
        while change > TOLERANCE:
            passed = matrix @ scores + self._jump(scores[degrees > 0].sum())
            scores, change = passed, float(np.abs(passed - scores).sum())
        self._database.execute("DROP TABLE scores").register("scores", {"node": np.arange(self.size), "score": scores})

    def _jump(self, linking: float) -> float:
        """What no link carries is spread evenly: the jumps, and all of the pages without links."""
        return (1 - DAMPING * linking) / self.size

    def _column(self, query: str) -> NDArray[Any]:
        (column,) = self._database.execute(query).fetchnumpy().values()
        return np.asarray(column)

    def _append(self, table: str, *columns: NDArray[Any]) -> None:
        # DuckDB finds the variable by its name. What is registered with it would be kept until the commit.
        arrays = {str(place): np.ascontiguousarray(one) for place, one in enumerate(columns)}  # noqa: F841
        self._database.sql("FROM arrays").insert_into(table)


def in_chunks(result: DuckDBPyConnection) -> Scores:
    while rows := result.fetchmany(_SCORES_AT_ONCE):
        ids, scores = zip(*rows, strict=True)
        yield ids, scores
