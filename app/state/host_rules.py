"""Owns `host_rules`: what the operator has paused, blocked, slowed or pinned."""

from typing import Any

from sqlalchemy import Connection, text

from longline.core.settings.controls import EVERY_HOST, HostRule
from longline.state import corpus, hosts
from longline.state.db.locks import RULES_LOCK, take_lock

_COPIED = {"paused", "delay", "queue"}  # to `hosts`, for the dispatcher; but not a pause of every host
_READ = text(f"SELECT {', '.join(HostRule._fields)} FROM host_rules WHERE pattern = :pattern")
_INSERT = text(f"""
    INSERT INTO host_rules (pattern, {", ".join(HostRule._fields)})
    VALUES (:pattern, {", ".join(f":{name}" for name in HostRule._fields)})
""")
_DELETE = text("DELETE FROM host_rules WHERE pattern = :pattern")


def locked_rule(connection: Connection, pattern: str) -> HostRule:
    take_lock(connection, RULES_LOCK)
    return HostRule(*connection.execute(_READ, {"pattern": pattern}).first() or ())


def change_rule(connection: Connection, pattern: str, **changes: Any) -> bool:
    """False if the rule was so already."""
    old = locked_rule(connection, pattern)
    new = old._replace(**changes)
    if new == old:
        return False
    connection.execute(_DELETE, {"pattern": pattern})
    if new != HostRule():
        connection.execute(_INSERT, {"pattern": pattern, **new._asdict()})
    corpus.raise_rules_revision(connection)
    if changes.keys() & (_COPIED - {"paused"} if pattern == EVERY_HOST else _COPIED):
        hosts.apply_rules(connection, pattern)
    return True
