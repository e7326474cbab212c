"""The settings that belong to a batch, and how they are laid over the corpus's."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from longline.core.errors import UsageError
from longline.core.settings.controls import Controls
from longline.core.settings.model import SECRET_KEYS, Settings
from longline.core.settings.values import convert, require_known

# These turn a response into a document. A page takes them from the batch that first stored it.
READING_KEYS = frozenset(
    {"max_page_bytes", "extractor", "hosts", "parse_deadline", "near_duplicates", "near_duplicate_threshold"}
    | {"handlers", "extractors", "plugin_deadline"}
    | {"render", "render_hosts", "render_deadline", "render_patience", "render_max_requests"}
)
BATCH_KEYS = READING_KEYS | frozenset(
    {"delay", "contact", "user_agent", "host_headers", "fetch_deadline", "max_redirects", "max_tries"}
    | {"max_url_length", "max_links", "url_filters", "strategy", "scorer", "topic_detour"}
    | {"detect_mirrors", "detect_traps", "sitemaps", "feeds", "feed_shortest", "feed_longest"}
    | {"recrawl_shortest", "recrawl_typical", "recrawl_longest", "webhook_secret"}
    | {"archive", "max_requisites", "max_requisite_bytes"}
)
DEFAULT = "default"  # in place of a value, takes the batch's own away


class BatchSettings(Struct, frozen=True, omit_defaults=True):
    """What a batch's row says of its settings."""

    own: str = "{}"  # as JSON
    command: str | None = None  # the last that worked on it

    def __repr__(self) -> str:
        return f"BatchSettings({masked(self.values)})"

    @property
    def values(self) -> Mapping[str, Any]:
        return _read(self.own)


NO_SETTINGS = BatchSettings()


class InForce(Settings, frozen=True, kw_only=True):
    """The settings of a corpus, or of one of its batches."""

    stored_controls: Controls
    corpus: Settings | None = None  # beneath a batch's

    @property
    def controls(self) -> Controls:
        return self.stored_controls


def values_in_force(settings: Settings, batch: BatchSettings) -> Mapping[str, Any]:
    """Its own, and the flags of a running command where it has no other value. `config set` overrules those flags."""
    own, flags = batch.values, settings.controls.flags.get(batch.command or "", {})
    return {**own, **{key: flag.in_force for key, flag in flags.items() if own.get(key, flag.given) == flag.given}}


def for_batch(settings: Settings, batch: BatchSettings) -> Settings:
    """`settings` may be the corpus's, or any batch's."""
    corpus = corpus_of(settings)
    return _over(corpus, values_in_force(corpus, batch))


def read_as(settings: Settings, reader: BatchSettings | None) -> Settings:
    """A batch's settings for one page. `reader` is the batch that first stored the page, if that is another."""
    if reader is None:
        return settings
    theirs = for_batch(settings, reader)
    return _over(settings, {key: getattr(theirs, key) for key in READING_KEYS})


def reading_flags(flags: Mapping[str, Any]) -> BatchSettings:
    return BatchSettings(as_stored({key: value for key, value in flags.items() if key in READING_KEYS}))


def read_with(settings: Settings, reader: BatchSettings, flags: BatchSettings) -> Settings:
    """For a command that reads stored pages, and so has the last word."""
    return _over(for_batch(settings, reader), flags.values)


def split_flags(flags: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those of the corpus, and those of a batch."""
    of_batch = {key: value for key, value in flags.items() if key in BATCH_KEYS}
    return {key: value for key, value in flags.items() if key not in of_batch}, of_batch


def given_settings(given: Mapping[str, Any], source: str) -> dict[str, Any]:
    """Checks the values that a user gave for a batch."""
    for key in given:
        require_known(key, source)
        if key not in BATCH_KEYS:
            raise UsageError(f"{key} belongs to the whole corpus, so {source} cannot take it: see `longline config`")
    return {key: DEFAULT if value == DEFAULT else convert(key, value, source) for key, value in given.items()}


def as_stored(values: Mapping[str, Any]) -> str:
    return msgspec.json.encode({key: value for key, value in values.items() if value != DEFAULT}).decode()


def masked(values: Mapping[str, Any]) -> dict[str, Any]:
    """As plain values that may be shown."""
    return {key: "***" if key in SECRET_KEYS and values[key] else _plain(values[key]) for key in sorted(values)}


def _plain(value: Any) -> Any:
    return msgspec.json.decode(msgspec.json.encode(value))


def corpus_of(settings: Settings) -> Settings:
    return settings.corpus if isinstance(settings, InForce) and settings.corpus else settings


def _over(settings: Settings, values: Mapping[str, Any]) -> Settings:
    if not values:
        return settings
    if not isinstance(settings, InForce):
        settings = InForce(**asdict(settings), stored_controls=settings.controls)
    return replace(settings, **values, corpus=corpus_of(settings))


@lru_cache(maxsize=4096)
def _read(own: str) -> Mapping[str, Any]:
    return {key: convert(key, value, "a batch's settings") for key, value in msgspec.json.decode(own).items()}
