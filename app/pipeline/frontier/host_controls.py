"""Changes the rules for hosts: pauses, blocks, delays, queues, site rules and credentials."""

import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace
from sqlalchemy import Connection, Engine

from longline.content.seeds.seed_arguments import given_host
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.reasons import Reason
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.controls import EVERY_HOST
from longline.core.settings.site_rules import NO_SITE_RULES, read_site_rules
from longline.core.settings.values import convert
from longline.core.urls.keys import host_id
from longline.pipeline.frontier.access_changes import Affected, change_access, queue_again
from longline.pipeline.frontier.access_options import NO_CHANGE, AccessChange
from longline.pipeline.frontier.requeue import bring_back, judge_again
from longline.state import tallies
from longline.state.batches import read_rules
from longline.state.db.engine import as_json, transact
from longline.state.host_rules import change_rule, locked_rule
from longline.state.hosts import set_head_first
from longline.state.settings.live import CACHE_SECONDS, LiveSettings

_HEARD_SECONDS = 2 * CACHE_SECONDS  # by then, what workers refused by the old rule is mostly stored
_DEFAULT = ("", "default")

Selectors = Iterable[str] | str | None


@dataclass(frozen=True)
class HostChange:
    """What `hosts set` is asked for. None leaves a thing as it is, and "default" takes it away."""

    pattern: str
    rule: dict[str, object]  # new values for its HostRule
    head: bool | None
    selectors: dict[str, tuple[str, ...]]  # new values for its SiteRules
    fields: dict[str, str]  # added to those that it has; an empty one is removed
    access: AccessChange

    def carry_out(self, engine: Engine) -> None:
        """If it is interrupted, it may be repeated."""
        affected = transact(engine, self._apply)
        if affected and any(affected):
            time.sleep(_HEARD_SECONDS)
            transact(engine, partial(queue_again, host=self.pattern, affected=affected))

    def _apply(self, connection: Connection) -> Affected | None:
        old = read_site_rules(locked_rule(connection, self.pattern).site_rules)
        fields = {name: rule for name, rule in (old.fields | self.fields).items() if rule}
        site = replace(old, **self.selectors, fields=fields)
        change_rule(connection, self.pattern, **self.rule, site_rules=None if site == NO_SITE_RULES else as_json(site))
        if self.head is not None:
            set_head_first(connection, self.pattern, self.head)
        return change_access(connection, self.pattern, self.access) if self.access else None


def given_change(
    host: str,
    delay: float | str | None,
    queue: str | None,
    head: bool | None,
    content: Selectors,
    drop: Selectors,
    fields: Mapping[str, str | None] | None,
    access: AccessChange = NO_CHANGE,
) -> HostChange:
    pattern = given_pattern(host)
    rule: dict[str, object] = {}
    if delay is not None:
        rule["delay"] = None if delay in _DEFAULT else convert("delay", delay, "--delay")
    if queue is not None:
        rule["queue"] = None if queue in _DEFAULT else checked_queue(queue)
    given = {kind: [own] if isinstance(own, str) else own for kind, own in (("content", content), ("drop", drop))}
    selectors = {k: tuple(s for s in map(_typed, own) if s) for k, own in given.items() if own is not None}
    named = {str(name).strip(): _typed(own or "") for name, own in (fields or {}).items()}
    if head is None and not (rule or selectors or named or access):
        raise UsageError(
            "say what to change: --delay, --queue or --head; --content, --drop or --field; "
            "or --login, --cookies, --header or --ignore"
        )
    if head is not None and pattern.startswith("*"):
        raise UsageError("--head is for one host, not for a pattern")
    try:
        replace(NO_SITE_RULES, **selectors, fields={name: own for name, own in named.items() if own}).check()
    except ValueError as error:
        raise UsageError(one_line(str(error))) from None
    return HostChange(pattern, rule, head, selectors, named, access)


def _typed(selector: object) -> str:
    if not isinstance(selector, str):
        raise UsageError(f"a selector must be given as text, not as {type(selector).__name__}")
    return "" if selector.strip() in _DEFAULT else selector.strip()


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
        judge_again(engine, rules, for_batch(settings.refresh(), rules.settings), [Reason.BLOCKED], queued=False)
    return changed


def refresh_robots(engine: Engine, host: str) -> int:
    """Outdates every copy of the host's rules. Returns how many URLs, which they had refused, are queued again."""

    def outdate(connection: Connection) -> None:
        change_rule(connection, host, robots_edition=locked_rule(connection, host).robots_edition + 1)

    transact(engine, outdate)
    time.sleep(_HEARD_SECONDS)
    return transact(engine, lambda db: bring_back(db, host_id(host), Reason.ROBOTS))
