"""Creates, finds, changes and cancels batches."""

import hashlib
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import asdict, fields, replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, text

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.pipeline.frontier.link_rules import BatchOptions, read_rules
from longline.pipeline.policies.freshness.recrawl_rule import parse_rule
from longline.pipeline.policies.freshness.schedule import adopt_rule
from longline.state.db.engine import as_json
from longline.state.db.locks import NAMING_LOCK

_OPTIONS = [field.name for field in fields(BatchOptions)]

_BY_NAME = text("SELECT id FROM batches WHERE name = :name")
_BY_IDENTITY = text("SELECT id FROM batches WHERE identity = :identity")
_CREATE = text(f"""
    INSERT INTO batches (name, identity, {", ".join(_OPTIONS)})
    VALUES (:name, :identity, {", ".join(f":{option}" for option in _OPTIONS)}) RETURNING id
""")
_CHANGE = text(f"""
    UPDATE batches SET cancelled = false, revision = revision + :step,
        {", ".join(f"{option} = :{option}" for option in _OPTIONS)}
    WHERE id = :batch
""")
_CANCEL = text("UPDATE batches SET cancelled = true WHERE id = :batch")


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
    given = {option: value for option, value in zip(_OPTIONS, values, strict=True) if value is not None}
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
    options.check()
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
    connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": NAMING_LOCK})
    identity = None
    if name is None:
        described = as_json(
            [seeds_digest, options.scope, sorted(options.include), sorted(options.exclude), options.topic]
        )
        identity = hashlib.sha256(described.encode()).hexdigest()
    batch_id = connection.scalar(_BY_NAME if name else _BY_IDENTITY, {"name": name, "identity": identity})
    if batch_id is None:
        name = name or _free_name(connection, first_host or "batch")
        batch_id = connection.execute(_CREATE, asdict(options) | {"name": name, "identity": identity}).scalar_one()
        adopt_rule(connection, batch_id, options.recrawl, settings)
        return batch_id, True

    old = read_rules(connection, batch_id)
    if name:
        options = replace(options, **{option: getattr(old, option) for option in _OPTIONS if option not in given})
    for option in ("scope", "topic"):
        if getattr(options, option) != (was := getattr(old, option)):
            has = f"{option} {was}" if was else f"no {option}"
            raise UsageError(f"batch {old.name} has {has}, which cannot change: give the new one another name")
    changed = any(getattr(options, option) != getattr(old, option) for option in ("include", "exclude", "max_depth"))
    connection.execute(_CHANGE, asdict(options) | {"batch": batch_id, "step": int(changed)})
    if options.recrawl != old.recrawl:
        adopt_rule(connection, batch_id, options.recrawl, settings)
    return batch_id, False


def _free_name(connection: Connection, host: str) -> str:
    names = itertools.chain([host], (f"{host}-{number}" for number in itertools.count(2)))
    return next(name for name in names if connection.scalar(_BY_NAME, {"name": name}) is None)


def find_batch(connection: Connection, name: str) -> int:
    batch_id: int | None = connection.scalar(_BY_NAME, {"name": one_line(name)})
    if batch_id is None:
        raise LonglineError(f"there is no batch named {name!r}: `longline batches list` shows them")
    return batch_id


def cancel_batch(connection: Connection, batch_id: int) -> None:
    """No more of its URLs are handed out. They stay in the frontier, so enqueueing the batch again resumes it."""
    connection.execute(_CANCEL, {"batch": batch_id})
