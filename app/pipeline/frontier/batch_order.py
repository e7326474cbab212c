"""What a user asks of a batch, checked."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from longline.core.batch import SCOPES, BatchOptions
from longline.core.errors import UsageError
from longline.core.events import EventType, Receiver
from longline.core.plain_text import one_line
from longline.pipeline.policies.freshness.recrawl_rule import parse_rule
from longline.pipeline.policies.topic import read_topic
from longline.state import batches

_LARGEST = 2**31 - 1


@dataclass(frozen=True, kw_only=True)
class BatchOrder:
    """Each mapping holds only what was given."""

    name: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    defaults: Mapping[str, Any] = field(default_factory=dict, repr=False)  # a crawler's settings
    receivers: Mapping[EventType, Receiver | None] = field(default_factory=dict)  # None takes one away
    max_age: float | None = None
    new: bool = False  # refuse to resume a batch
    guarded: bool = False  # it comes over HTTP, so it reaches no private address beyond allow_networks
    lifetime: float | None = None  # in seconds, for a hidden batch that gets one page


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
    checked_options(name, given)
    return given


def _patterns(given: Iterable[str] | str | None) -> list[str] | None:
    if given is None:
        return None
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def checked_options(name: str | None, given: Mapping[str, Any]) -> BatchOptions:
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
