"""Changes the rules for hosts: pauses, blocks, delays and queues."""

import re
import time
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine, text

from longline.content.seeds.seed_arguments import given_host
from longline.core.errors import UsageError
from longline.core.settings.controls import EVERY_HOST, HostRule
from longline.core.urls.keys import host_id
from longline.pipeline.frontier.link_rules import read_rules
from longline.pipeline.frontier.requeue import bring_back, judge_again
from longline.state.db.engine import transact
from longline.state.db.locks import RULES_LOCK
from longline.state.settings.live import CACHE_SECONDS, LiveSettings

_HEARD_SECONDS = 2 * CACHE_SECONDS  # by then, what workers refused by the old rule is mostly stored
_COPIED = {"paused", "delay", "queue"}

_BEGIN = text("SELECT pg_advisory_xact_lock(:lock)")
_READ = text(f"SELECT {', '.join(HostRule._fields)} FROM host_rules WHERE pattern = :pattern")
_DELETE = text("""
    WITH told AS (UPDATE corpus SET rules_revision = rules_revision + 1) DELETE FROM host_rules WHERE pattern = :pattern
""")
_INSERT = text(f"""
    INSERT INTO host_rules (pattern, {", ".join(HostRule._fields)})
    VALUES (:pattern, {", ".join(f":{name}" for name in HostRule._fields)})
""")
_APPLY_TO_HOST = text("SELECT apply_host_rules(ARRAY[CAST(:host AS bigint)])")
_APPLY_TO_MANY = text("""
    SELECT apply_host_rules(ARRAY(SELECT id FROM hosts WHERE right('.' || name, length(:ending)) = :ending))
""")
_BATCHES = text("SELECT DISTINCT batch_id FROM tallies WHERE batch_id > 0 AND reason = 'blocked'")


def given_pattern(typed: str) -> str:
    """A host, `*.domain` or `*`, from one of those or from a URL."""
    if typed == EVERY_HOST:
        return typed
    name = typed.removeprefix("*.")
    if "*" in name:
        raise UsageError(f"bad pattern {typed!r}: give a host, *.DOMAIN for a domain and all below it, or *")
    return typed[: -len(name)] + given_host(name) if name else given_host(name)


def domain_pattern(typed: str) -> str:
    if typed == EVERY_HOST:
        raise UsageError("name a host; `longline pause` stops the whole crawl")
    return "*." + given_pattern(typed).removeprefix("*.")


def checked_queue(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise UsageError(f"bad queue name {name!r}: use up to 64 letters, digits, dots, hyphens and underscores")
    return name


def change_rule(connection: Connection, pattern: str, **changes: Any) -> bool:
    """False if the rule was so already."""
    old = _locked_rule(connection, pattern)
    new = old._replace(**changes)
    if new == old:
        return False
    connection.execute(_DELETE, {"pattern": pattern})
    if new != HostRule():
        connection.execute(_INSERT, {"pattern": pattern, **new._asdict()})
    if not pattern.startswith("*"):
        connection.execute(_APPLY_TO_HOST, {"host": host_id(pattern)})
    elif changes.keys() & (_COPIED - {"paused"} if pattern == EVERY_HOST else _COPIED):
        connection.execute(_APPLY_TO_MANY, {"ending": pattern.removeprefix("*")})
    return True


def unblock(engine: Engine, settings: LiveSettings, pattern: str) -> bool:
    """Also queues what was skipped for the block, which is why it may be repeated if it was interrupted."""
    changed = transact(engine, partial(change_rule, pattern=pattern, blocked=False))
    if changed:
        time.sleep(_HEARD_SECONDS)
    with engine.connect() as connection:
        batches = [read_rules(connection, batch) for batch in connection.scalars(_BATCHES).all()]
    for rules in batches:
        judge_again(engine, rules, settings.refresh(), ["blocked"], queued=False)
    return changed


def refresh_robots(engine: Engine, host: str) -> int:
    """Outdates every copy of the host's rules. Returns how many URLs, which they had refused, are queued again."""

    def outdate(connection: Connection) -> None:
        change_rule(connection, host, robots_edition=_locked_rule(connection, host).robots_edition + 1)

    transact(engine, outdate)
    time.sleep(_HEARD_SECONDS)
    return transact(engine, lambda db: bring_back(db, host_id(host), "robots"))


def _locked_rule(connection: Connection, pattern: str) -> HostRule:
    connection.execute(_BEGIN, {"lock": RULES_LOCK})
    return HostRule(*connection.execute(_READ, {"pattern": pattern}).first() or ())
