"""One OpenSearch index. Its cursor is a document in it, so the two are copied, restored and lost together."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

from longline.core.errors import UsageError
from longline.query.search.clauses import Clause
from longline.query.search.engine import LABELS, Cursor, Entry, Match, Span, Unwritable
from longline.query.search.opensearch.bulk import Bulk
from longline.query.search.opensearch.client import Client, Refused
from longline.query.search.opensearch.dead_entries import drop_dead_entries
from longline.query.search.opensearch.queries import CURSOR, GROUP, PAGE, WEIGHT, Json, weighted

WINDOW = 5000  # hits of one request
_SHARDS_AT_ONCE = 8
_ALL_PAGES = {"exists": {"field": PAGE}}


def write_alias(name: str) -> str:
    return f"{name}-writes"


class OpenSearchIndex:
    """It reads by `alias`, which a switch moves to the new index, and writes only to the index `name`."""

    def __init__(self, client: Client, name: str, alias: str, shards: int, cursor: Cursor, version: int) -> None:
        self.cursor = cursor
        self._client, self._name, self._alias, self._shards = client, name, alias, shards
        self._bulk = Bulk(client, write_alias(name), version)

    def write(self, entry: Entry) -> None:
        self._bulk.write(entry)

    def delete(self, page: str) -> None:
        self._bulk.put(page, None)

    def commit(self, cursor: Cursor) -> None:
        self._bulk.flush()
        try:
            failed = self._client.ask("POST", f"/{self._name}/_refresh")["_shards"]["failed"]
        except Refused as error:
            raise Unwritable(str(error)) from None
        if failed:
            raise Unwritable(f"{self._client} cannot refresh {failed} of the index's shards")
        self._bulk.put(CURSOR, {CURSOR: json.dumps(asdict(cursor))})
        self._bulk.flush()

    def close(self) -> None:
        self._bulk.close()

    def size(self) -> int:
        return self._size

    def frequencies(self, tokens: Sequence[tuple[str, str]]) -> list[int]:
        """From each shard's dictionary of terms, which is asked about a made-up document. No posting is read."""
        if not tokens:
            return []
        by_field = defaultdict(list)
        for field, token in tokens:
            by_field[field].append(token)
        document = {field: some if field == LABELS else " ".join(some) for field, some in by_field.items()}
        shards = self._term_vectors(document)
        return [
            sum(shard.get(field, {}).get("terms", {}).get(token, {}).get("doc_freq", 0) for shard in shards)
            for field, token in tokens
        ]

    def search(self, clause: Clause, expected: int) -> tuple[int, Iterator[Match]]:
        request = {
            "query": weighted(clause),
            "sort": ["_score", PAGE],
            "docvalue_fields": [GROUP],
            "size": max(min(expected, WINDOW), 1),
        }
        count, hits = self._hits(request | {"track_total_hits": True})
        return count, self._matches(request, hits, count)

    def scan(self, after: str) -> tuple[dict[str, float], str | None]:
        request = {"query": _ALL_PAGES, "sort": [PAGE], "search_after": [after], "docvalue_fields": [WEIGHT]}
        hits = self._hits(request | {"size": WINDOW})[1]
        weights = {hit["sort"][0]: hit["fields"][WEIGHT][0] for hit in hits}
        return weights, hits[-1]["sort"][0] if len(hits) == WINDOW else None

    def scrub(self, spans: Sequence[Span]) -> Sequence[str]:
        try:
            drop_dead_entries(self._client, self._name)
        except Refused as error:
            raise Unwritable(str(error)) from None
        return []

    def worn(self) -> Sequence[str]:
        return []  # OpenSearch merges by itself

    @cached_property
    def _size(self) -> int:
        """With the dead, as `frequencies` counts them."""
        shards = self._term_vectors({PAGE: "any"})
        return sum(max(shard.get(PAGE, {}).get("field_statistics", {}).get("doc_count", 0), 0) for shard in shards)

    def _term_vectors(self, document: Json) -> list[Json]:
        request = {"doc": document, "term_statistics": True, "positions": False, "offsets": False, "payloads": False}
        with ThreadPoolExecutor(_SHARDS_AT_ONCE) as pool:
            return list(pool.map(partial(self._ask_shard, request), range(self._shards)))

    def _ask_shard(self, request: Json, shard: int) -> Any:
        path = f"_termvectors?realtime=false&preference=_shards:{shard}"
        try:
            return self._read("POST", path, request)["term_vectors"]
        except Refused:
            if shard and self._name not in self._client.ask("GET", f"/_alias/{self._alias}"):
                return {}  # a switch has come between, to an index of fewer shards
            raise

    def _matches(self, request: Json, hits: list[Json], count: int) -> Iterator[Match]:
        """Later requests see later commits, which may move a page that was given already."""
        seen: set[str] = set()
        while True:
            for hit in hits:
                score, page = hit["sort"]
                if page not in seen:
                    seen.add(page)
                    yield Match(page, hit["fields"][GROUP][0], score)
            if len(hits) < request["size"] or len(seen) >= count:
                return
            request = request | {"search_after": hits[-1]["sort"], "size": min(8 * request["size"], WINDOW)}
            hits = self._hits(request)[1]

    def _hits(self, request: Json) -> tuple[int, list[Json]]:
        path = "_search?allow_partial_search_results=false&filter_path=hits.total,hits.hits.sort,hits.hits.fields"
        try:
            found = self._read("POST", path, {"track_total_hits": False, "stored_fields": "_none_"} | request)
        except Refused as error:
            if error.mentions("maxClauseCount"):
                raise UsageError(
                    f"the query is too long for {self._client}: give fewer words,"
                    " or raise its indices.query.bool.max_clause_count"
                ) from None
            raise
        hits = found.get("hits", {})
        return hits.get("total", {}).get("value", 0), hits.get("hits", [])

    def _read(self, method: str, path: str, request: Json | None = None) -> Any:
        try:
            return self._client.ask(method, f"/{self._alias}/{path}", request)
        except Refused:  # as when a switch deletes the old index under a request
            return self._client.ask(method, f"/{self._alias}/{path}", request)
