"""Checks a batch's options, and creates or resumes the batch."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from longline.core.batch import SCOPES, BatchOptions
from longline.core.errors import UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.pipeline.policies.freshness.recrawl_rule import parse_rule
from longline.pipeline.policies.freshness.schedule import next_period, rule_of, usual_visit
from longline.pipeline.policies.topic import read_topic
from longline.state import batch_urls, batches, sitemaps_and_feeds
from longline.state.batches import read_rules
from longline.state.db.engine import as_json, database_time
from longline.state.db.locks import NAMING_LOCK, take_lock

_LARGEST = 2**31 - 1


def given_options(
    name: str | None,
    scope: str | None,
    include: Iterable[str] | str | None,
    exclude: Iterable[str] | str | None,
    max_pages: int | None,
    max_pages_per_host: int | None,
    max_depth: int | None,
    priority: int | None,
    topic: Iterable[str] | str | None,
    recrawl: str | float | timedelta | None,
) -> dict[str, Any]:
    """Those that are not None, checked."""
    limits = (max_pages, max_pages_per_host, max_depth)
    words = None if topic is None else one_line(" ".join(map(str, _patterns(topic) or ())), 10_000)
    rule = None if recrawl is None else parse_rule(recrawl).text
    values = (scope, _patterns(include), _patterns(exclude), *limits, priority, words, rule)
    given = {option: value for option, value in zip(batches.OPTIONS, values, strict=True) if value is not None}
    _checked(name, given)
    return given


def _patterns(given: Iterable[str] | str | None) -> list[str] | None:
    if given is None:
        return None
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _checked(name: str | None, given: Mapping[str, Any]) -> BatchOptions:
    if name is not None and (not name or not isinstance(name, str) or name != one_line(name, 200)):
        raise UsageError("a batch's name must be one line of 1 to 200 characters, without spaces at its ends")
    options = replace(BatchOptions(include=[], exclude=[]), **given)
    if options.scope not in SCOPES:
        raise UsageError(f"unknown scope {options.scope!r}: choose one of {', '.join(SCOPES)}")
    if options.topic is not None:
        read_topic(options.topic)
    for pattern in options.include + options.exclude:
        if not isinstance(pattern, str):
            raise UsageError(f"a regular expression must be given as text, not as {type(pattern).__name__}")
        if re.search("[\0\ud800-\udfff]", pattern):
            raise UsageError(f"bad regular expression {pattern!r}: it is not text; URLs are matched in ASCII")
        try:
            re.compile(pattern)
        except re.error as error:
            raise UsageError(f"bad regular expression {pattern!r}: {error}") from None
    for name, least in (("max_pages", 1), ("max_pages_per_host", 1), ("max_depth", 0), ("priority", -_LARGEST)):
        value = getattr(options, name)
        if value is not None and (type(value) is not int or not least <= value <= _LARGEST):
            raise UsageError(f"{name} must be a whole number from {least:,} to {_LARGEST:,}, not {value!r}")
    return options


def open_batch(
    connection: Connection,
    name: str | None,
    seeds_digest: str,
    first_host: str | None,
    given: Mapping[str, Any],
    settings: Settings,
) -> tuple[int, bool]:
    """The id of the batch with this name, or else with these seeds, scope and filters, and whether it is new.

    A named batch keeps each option that is not given. A batch without a name is described whole by each call, so a
    limit that is left out is lifted.
    """
    options = _checked(name, given)
    take_lock(connection, NAMING_LOCK)
    identity = None
    if name is None:
        described = as_json(
            [seeds_digest, options.scope, sorted(options.include), sorted(options.exclude), options.topic]
        )
        identity = hashlib.sha256(described.encode()).hexdigest()
    batch_id = batches.with_identity(connection, identity) if identity else batches.named(connection, name or "")
    if batch_id is None:
        name = name or _free_name(connection, first_host or "batch")
        batch_id = batches.create(connection, name, identity, options)
        _adopt_rule(connection, batch_id, options.recrawl, settings)
        return batch_id, True

    old = read_rules(connection, batch_id)
    if name:
        options = replace(
            options, **{option: getattr(old, option) for option in batches.OPTIONS if option not in given}
        )
    for option in ("scope", "topic"):
        if getattr(options, option) != (was := getattr(old, option)):
            has = f"{option} {was}" if was else f"no {option}"
            raise UsageError(f"batch {old.name} has {has}, which cannot change: give the new one another name")
    changed = any(getattr(options, option) != getattr(old, option) for option in ("include", "exclude", "max_depth"))
    batches.resume(connection, batch_id, options, rules_changed=changed)
    if options.recrawl != old.recrawl:
        _adopt_rule(connection, batch_id, options.recrawl, settings)
    return batch_id, False


def _free_name(connection: Connection, host: str) -> str:
    names = itertools.chain([host], (f"{host}-{number}" for number in itertools.count(2)))
    return next(name for name in names if batches.named(connection, name) is None)


def _adopt_rule(connection: Connection, batch: int, recrawl: str | None, settings: Settings) -> None:
    """Plans the batch's pages, sitemaps and feeds anew, from their last visits."""
    rule, now = rule_of(recrawl), database_time(connection)
    batch_urls.plan_recrawls(connection, batch, *usual_visit(rule, settings, now))
    sitemaps_and_feeds.plan_polls(connection, batch, *usual_visit(rule, settings, now))
    batches.plan_renewal(connection, batch, next_period(rule, settings, now) if recrawl else None)
