"""A corpus's indexes in OpenSearch. Each is named for when it was begun, and an alias points at the current one."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Engine, text

from longline.query.search.engine import FORMAT, Cursor, Index, Unwritable
from longline.query.search.opensearch.client import QUICK, Client, Refused
from longline.query.search.opensearch.index import OpenSearchIndex, write_alias
from longline.query.search.opensearch.queries import CURSOR, DEFINITION, LAYOUT
from longline.state.db.locks import INDEX_LOCK, session_lock

_CLOCK = text("SELECT CAST(extract(epoch FROM clock_timestamp()) * 1e6 AS bigint)")
_IS_REPLICA = text("SELECT pg_is_in_recovery()")
_FACTS = "filter_path=*.aliases,*.mappings._meta,*.settings.index.number_of_shards"


class OpenSearchIndexes:
    def __init__(self, database: Engine, client: Client, corpus: str) -> None:
        self._database, self._client = database, client
        self._alias = f"longline-{corpus}"
        self._has_turn = False

    def obstacle(self) -> str | None:
        with self._database.connect() as connection:  # a lock there would not keep the primary's processes out
            return "this database is a replica" if connection.scalar(_IS_REPLICA) else None

    @contextmanager
    def turn(self, wait: bool = True) -> Iterator[bool]:
        """It may be taken again within itself."""
        if self._has_turn:
            yield True
            return
        with session_lock(self._database, INDEX_LOCK, wait) as self._has_turn:
            try:
                yield self._has_turn
            finally:
                self._has_turn = False

    def exists(self) -> bool:
        return bool(self._listed())

    def open(self, pending: bool = False) -> Index | None:
        listed = self._listed()
        if not pending:
            current = self._current(listed)
            return self._open(current, listed[current], self._alias) if current else None
        others = self._others(listed)
        index = self._open(others[-1], listed[others[-1]], others[-1]) if others else None
        if self._has_turn:  # no purge would reach one that cannot be carried on
            self._drop(others[:-1] if index else others)
        return index

    def begin(self, cursor: Cursor) -> None:
        listed, now = self._listed(), self._now()
        self._drop(self._others(listed))
        name = f"{self._alias}-{now}"
        self._change("PUT", f"/{name}", DEFINITION | {"aliases": {write_alias(name): {}}})
        index = OpenSearchIndex(self._client, name, name, 0, cursor, now)
        try:
            index.commit(cursor)
        finally:
            index.close()

    def switch(self) -> None:
        listed = self._listed()
        new = self._others(listed)[-1]
        removals = [{"remove_index": {"index": name}} for name in listed if name != new]
        self._change("POST", "/_aliases", {"actions": [{"add": {"index": new, "alias": self._alias}}, *removals]})

    def _open(self, name: str, facts: dict[str, Any], alias: str) -> Index | None:
        if facts.get("mappings", {}).get("_meta", {}).get("layout") != LAYOUT:
            return None
        try:
            found = self._client.ask("GET", f"/{name}/_doc/{CURSOR}?stored_fields={CURSOR}", seconds=QUICK)
        except Refused as error:
            if error.status != 404:
                raise
            # It has lost its cursor or never got one, unless a switch has just deleted it.
            return self.open() if alias == self._alias and name not in self._listed() else None
        kept = json.loads(found["fields"][CURSOR][0])
        if kept.get("format") != FORMAT:
            return None
        # Taken before the step reads any page. The cursor's keeps it rising if the database's clock goes back.
        version = max(self._now(), found["_version"] + 1)
        shards = int(facts["settings"]["index"]["number_of_shards"])
        return OpenSearchIndex(self._client, name, alias, shards, Cursor(**kept), version)

    def _listed(self) -> dict[str, Any]:
        found = self._client.ask("GET", f"/{self._alias}-*?{_FACTS}", seconds=QUICK)
        return {name: facts for name, facts in found.items() if re.fullmatch(rf"{self._alias}-\d+", name)}

    def _current(self, listed: dict[str, Any]) -> str | None:
        return next((name for name, facts in listed.items() if self._alias in facts.get("aliases", ())), None)

    def _others(self, listed: dict[str, Any]) -> list[str]:
        return sorted(listed.keys() - {self._current(listed)})

    def _drop(self, names: list[str]) -> None:
        for name in names:
            self._change("DELETE", f"/{name}?ignore_unavailable=true")

    def _change(self, method: str, path: str, body: Any = None) -> None:
        try:
            self._client.ask(method, path, body)
        except Refused as error:
            raise Unwritable(str(error)) from None

    def _now(self) -> int:
        with self._database.connect() as connection:
            return int(connection.scalar(_CLOCK))
