"""Prepares the statements that a connection keeps sending. Planning would else cost more than running them.

psycopg2 writes values into the SQL. Each becomes a parameter of the type that its literal would have had, so the
statement means the same.
"""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

import psycopg2
import psycopg2.extensions

_USES_BEFORE = 8
_MAX_STATEMENTS = 500
# With more to do planning hardly counts, and a plan for the values works out their functions once, not for each row.
_LONGEST_VALUE = 30_000
_REPLAN_SECONDS = 3.0  # a plan for a table that was empty must not last until the table is next analysed
_PLACEHOLDER = re.compile(r"%\((\w+)\)s|%%")
_is_plain = re.compile(r"\s*(?:SELECT|INSERT|UPDATE|DELETE|WITH)\b[^;$]*").fullmatch
_LITERALS = {None: "NULL", True: "true", False: "false"}  # these stay in the text, where they simplify the plan
_TYPES = {str: "unknown", float: "numeric", bytes: "bytea"}


@lru_cache(maxsize=1000)
def _names_in(statement: str) -> tuple[str, ...] | None:
    return tuple(filter(None, _PLACEHOLDER.findall(statement))) if _is_plain(statement) else None


def _kind_of(value: Any) -> str | None:
    """Its type, or its literal, or None if it is of no kind that is handled."""
    kind: type = str if isinstance(value, str) else type(value)  # states and reasons are enums
    if kind is int:
        return "integer" if abs(value) < 2**31 else "bigint" if abs(value) < 2**63 else None
    if kind is bool or value is None:
        return _LITERALS[value]
    if kind in (str, bytes, list) and len(value) > (_LONGEST_VALUE // 30 if kind is list else _LONGEST_VALUE):
        return None
    if kind is list:
        kinds = set(map(_kind_of, value))
        return (
            "'{}'" if not value else "text[]" if kinds == {"unknown"} else "integer[]" if kinds == {"integer"} else None
        )
    if kind is datetime and value.tzinfo:
        return "timestamptz"
    return _TYPES.get(kind) if kind is not float or value - value == 0 else None


class PreparedStatements:
    """One a connection."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str | None, ...], str | None] = {}
        self._uses: Counter[tuple[str | None, ...]] = Counter()
        self._planned_at = time.monotonic()

    def execute(self, cursor: psycopg2.extensions.cursor, statement: str, values: Mapping[str, Any]) -> None:
        call = self._call_for(cursor, statement, values) if cursor.name is None else None
        if call and time.monotonic() - self._planned_at > _REPLAN_SECONDS:
            self._planned_at, call = time.monotonic(), f"DISCARD PLANS; {call}"
        cursor.execute(call or statement, values)

    def _call_for(self, cursor: psycopg2.extensions.cursor, statement: str, values: Mapping[str, Any]) -> str | None:
        names = _names_in(statement)
        if names is None or cursor.connection.autocommit:
            return None
        key = (statement, *[_kind_of(values[name]) for name in names])
        if key not in self._calls:
            if None in key or len(self._calls) >= _MAX_STATEMENTS:
                return None
            if len(self._uses) > 10 * _MAX_STATEMENTS:
                self._uses.clear()
            self._uses[key] += 1
            if self._uses[key] <= _USES_BEFORE:
                return None
            # Named after its text: should a pooler ever swap sessions, a name cannot run another statement.
            name = f"longline_{hashlib.blake2b(repr(key).encode(), digest_size=10).hexdigest()}"
            self._calls[key] = _prepare(cursor, name, statement, values)
        return self._calls[key]


def _prepare(cursor: psycopg2.extensions.cursor, name: str, statement: str, values: Mapping[str, Any]) -> str | None:
    """Returns the statement that runs it."""
    types: list[str] = []
    places: list[str] = []

    def parameter(place: re.Match[str]) -> str:
        kind = str(_kind_of(values[place[1]])) if place[1] else "%"
        if kind in ("%", "'{}'", *_LITERALS.values()):
            return kind
        types.append(kind)
        places.append(place[0])
        return f"${len(types)}"

    body = _PLACEHOLDER.sub(parameter, statement)
    try:
        cursor.execute(f"SAVEPOINT preparing; PREPARE {name}{_listed(types)} AS {body}; RELEASE preparing")
    except psycopg2.ProgrammingError:  # a type that could be told from a literal, but not from a parameter
        cursor.execute("ROLLBACK TO preparing; RELEASE preparing")
        return None
    return f"EXECUTE {name}{_listed(places)}"


def _listed(items: list[str]) -> str:
    return f"({', '.join(items)})" if items else ""
