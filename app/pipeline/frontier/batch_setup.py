"""Creates or resumes a batch, and says what that changes."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from longline.core.batch import BatchOptions, BatchRules
from longline.core.errors import UsageError
from longline.core.events import OPTION_OF, EventType, Receiver, Webhook, new_secret
from longline.core.settings.batch_settings import for_batch, masked
from longline.core.settings.model import Settings
from longline.pipeline.frontier.batch_order import BatchOrder, checked_options
from longline.pipeline.policies.freshness.schedule import next_period, rule_of, usual_visit
from longline.state import batch_urls, batches, events, sitemaps_and_feeds
from longline.state.batches import read_rules
from longline.state.db.engine import as_json, database_time
from longline.state.db.locks import NAMING_LOCK, take_lock


class Opened(NamedTuple):
    rules: BatchRules
    is_new: bool
    changes: dict[str, str]  # of a batch that was resumed: by option or setting, in words


def open_batch(
    connection: Connection, order: BatchOrder, seeds_digest: str, first_host: str | None, settings: Settings
) -> Opened:
    """The batch with this name, or else with these seeds, scope and filters.

    A named batch keeps each option and setting that is not given. A batch without a name is described whole by each
    call, so a limit that is left out is lifted. Both keep their receivers, and so the events that wait for those.
    """
    name, options = order.name, checked_options(order.name, order.options)
    take_lock(connection, NAMING_LOCK)
    identity = None
    if name is None:
        described = as_json(
            [seeds_digest, options.scope, sorted(options.include), sorted(options.exclude), options.topic]
        )
        identity = hashlib.sha256(described.encode()).hexdigest()
    batch = batches.with_identity(connection, identity) if identity else batches.named(connection, name or "")
    old = None if batch is None else read_rules(connection, batch)
    if old:
        _resume(connection, old, order, options)
    else:
        name = name or _free_name(connection, first_host or "batch")
    batch = old.id if old else batches.create(connection, name or "", identity, options, order.lifetime)
    if order.guarded:
        batches.guard(connection, batch)
    settle_settings(connection, batch, old.settings.values if old and order.name else {}, order)
    rules, heard = read_rules(connection, batch), batches.receivers_of(connection, batch)
    own = for_batch(settings, rules.settings)
    receivers = _receivers(heard, order, own)
    if heard or receivers:
        batches.set_receivers(connection, batch, receivers)
        events.follow_receivers(connection, batch)
    if old is None or rules.recrawl != old.recrawl:
        _adopt_rule(connection, batch, rules.recrawl, own)
    return Opened(rules, old is None, dict(_changes(_facts(old, heard), _facts(rules, receivers))) if old else {})


def _resume(connection: Connection, old: BatchRules, order: BatchOrder, options: BatchOptions) -> None:
    if batches.is_being_deleted(connection, old.id):
        raise UsageError(f"batch {old.name} is being deleted: if that was stopped, repeat `longline batches delete`")
    if order.new:
        same = "exists" if order.name else "has the same seeds, scope and filters"
        raise UsageError(f"batch {old.name} {same}, and a new one was asked for: choose another name")
    if order.name:
        options = replace(options, **{key: getattr(old, key) for key in batches.OPTIONS if key not in order.options})
    for option in ("scope", "topic"):
        if getattr(options, option) != (was := getattr(old, option)):
            has = f"{option} {was}" if was else f"no {option}"
            raise UsageError(f"batch {old.name} has {has}, which cannot change: give the new one another name")
    changed = any(getattr(options, option) != getattr(old, option) for option in ("include", "exclude", "max_depth"))
    batches.resume(connection, old.id, options, rules_changed=changed)


def settle_settings(connection: Connection, batch: int, kept: Mapping[str, Any], order: BatchOrder) -> None:
    """A crawler's defaults replace earlier defaults, but no value that was given for the batch itself."""
    defaulted = set(batches.defaulted_keys(connection, batch)) if kept else set()
    defaults = {key: value for key, value in order.defaults.items() if key not in kept or key in defaulted}
    values = {**kept, **defaults, **order.settings}
    batches.set_settings(connection, batch, values, (defaulted | defaults.keys()) - order.settings.keys())


def _receivers(old: Mapping[EventType, Receiver], order: BatchOrder, settings: Settings) -> dict[EventType, Receiver]:
    """A batch's webhooks share one secret: the setting, or else one that is made once."""
    merged = {**old, **order.receivers}
    had = next((one.secret for one in old.values() if isinstance(one, Webhook)), None)
    secret = settings.webhook_secret or had or new_secret()
    return {
        kind: msgspec.structs.replace(one, secret=secret) if isinstance(one, Webhook) else one
        for kind, one in merged.items()
        if one
    }


def _facts(rules: BatchRules, receivers: Mapping[EventType, Receiver]) -> dict[str, tuple[Any, Any]]:
    """Each as it is, and as it may be shown."""
    options = {key: value for key, value in asdict(rules).items() if key in batches.OPTIONS and value not in (None, [])}
    shown = masked(rules.settings.values)
    facts = {key: (value, value) for key, value in options.items()}
    facts |= {key: (value, shown[key]) for key, value in rules.settings.values.items()}
    return facts | {OPTION_OF[kind]: (one, repr(one)) for kind, one in receivers.items()}


def _changes(old: Mapping[str, tuple[Any, Any]], new: Mapping[str, tuple[Any, Any]]) -> Iterator[tuple[str, str]]:
    for key in dict.fromkeys((*old, *new)):
        if old.get(key) != new.get(key):
            before, after = (as_json(side[key][1]) if key in side else "not set" for side in (old, new))
            yield key, f"{key} was {before}, and is now {after}"


def _free_name(connection: Connection, host: str) -> str:
    names = itertools.chain([host], (f"{host}-{number}" for number in itertools.count(2)))
    return next(name for name in names if batches.named(connection, name) is None)


def _adopt_rule(connection: Connection, batch: int, recrawl: str | None, settings: Settings) -> None:
    """Plans the batch's pages, sitemaps and feeds anew, from their last visits."""
    rule, now = rule_of(recrawl), database_time(connection)
    batch_urls.plan_recrawls(connection, batch, *usual_visit(rule, settings, now))
    sitemaps_and_feeds.plan_polls(connection, batch, *usual_visit(rule, settings, now))
    batches.plan_renewal(connection, batch, next_period(rule, settings, now) if recrawl else None)
