"""Changes the rules for hosts: pauses, blocks, delays and queues."""

import re
import time
from functools import partial

from sqlalchemy import Connection, Engine

from longline.content.seeds.seed_arguments import given_host
from longline.core.errors import UsageError
from longline.core.reasons import Reason
from longline.core.settings.controls import EVERY_HOST
from longline.core.urls.keys import host_id
from longline.pipeline.frontier.requeue import bring_back, judge_again
from longline.state import tallies
from longline.state.batches import read_rules
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule, locked_rule
from longline.state.settings.live import CACHE_SECONDS, LiveSettings

_HEARD_SECONDS = 2 * CACHE_SECONDS  # by then, what workers refused by the old rule is mostly stored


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


def unblock(engine: Engine, settings: LiveSettings, pattern: str) -> bool:
    """Also queues what was skipped for the block, which is why it may be repeated if it was interrupted."""
    changed = transact(engine, partial(change_rule, pattern=pattern, blocked=False))
    if changed:
        time.sleep(_HEARD_SECONDS)
    with engine.connect() as connection:
        affected = [read_rules(connection, batch) for batch in tallies.batches_with(connection, Reason.BLOCKED)]
    for rules in affected:
        judge_again(engine, rules, settings.refresh(), [Reason.BLOCKED], queued=False)
    return changed


def refresh_robots(engine: Engine, host: str) -> int:
    """Outdates every copy of the host's rules. Returns how many URLs, which they had refused, are queued again."""

    def outdate(connection: Connection) -> None:
        change_rule(connection, host, robots_edition=locked_rule(connection, host).robots_edition + 1)

    transact(engine, outdate)
    time.sleep(_HEARD_SECONDS)
    return transact(engine, lambda db: bring_back(db, host_id(host), Reason.ROBOTS))
