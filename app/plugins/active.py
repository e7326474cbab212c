"""What the plug-ins that the settings name mean for the rest of the crawler."""

import hashlib
import mimetypes
from collections.abc import Iterator
from functools import lru_cache

from longline.core.http.media_types import GENERIC_TYPES, ONLY_HTML, Wanted
from longline.core.settings.model import Settings
from longline.core.settings.plugin_names import Kind, label_of
from longline.core.visit import PreviousFetch
from longline.plugins.runner import Waiting, runner
from longline.plugins.wire_format import Description


def require_loadable(settings: Settings) -> None:
    """Raises UsageError, which names the plug-in and the cause."""
    runner().check(list(_named(settings)), settings)


def names_plugin(settings: Settings, name: str) -> bool:
    return any(own == name for _, own in _named(settings))


def uses_plugins(settings: Settings) -> bool:
    return any(_named(settings))


def wanted_by(settings: Settings, waiting: Waiting | None = None) -> Wanted:
    """What the handlers take."""
    if not settings.handlers:
        return ONLY_HTML
    return _wanted(tuple(runner().describe("handler", name, settings, waiting) for name in settings.handlers))


def handler_for(media_type: str, settings: Settings) -> str | None:
    """The first that takes the type."""
    described = ((name, runner().describe("handler", name, settings)) for name in settings.handlers)
    return next((name for name, one in described if Wanted(frozenset(one.media_types)).takes(media_type)), None)


def readers_stamp(settings: Settings, waiting: Waiting | None = None) -> str | None:
    """It changes when a handler or an extractor is added, removed or edited. None if there is neither."""
    if not (settings.handlers or settings.extractors):
        return None
    readers = [(kind, name) for kind, name in _named(settings) if kind in ("handler", "extractor")]
    parts = [f"{label_of(name)} {runner().describe(kind, name, settings, waiting).digest}" for kind, name in readers]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:16]


def read_by_others(previous: PreviousFetch | None, settings: Settings) -> bool:
    """Whether other plug-ins than the present ones read this page, so that a 304 will not do."""
    stamp = readers_stamp(settings)
    # A file would be refused without a handler, and keep its copy all the same.
    return previous is not None and previous.read_by != stamp and not (stamp is None and previous.media_type)


def wanted_after_all(dropped: str | None, read_by: str | None, settings: Settings) -> bool:
    """Whether a body that was left out for its type, `dropped`, may now have a handler."""
    if not (dropped and settings.handlers) or read_by == readers_stamp(settings):
        return False
    return dropped in GENERIC_TYPES or wanted_by(settings).takes(dropped)


def _named(settings: Settings) -> Iterator[tuple[Kind, str]]:
    yield from (("handler", name) for name in settings.handlers)
    yield from (("filter", name) for name in settings.url_filters)
    yield from (("extractor", name) for name in settings.extractors)
    if settings.scorer:
        yield "scorer", settings.scorer


@lru_cache(maxsize=4)
def _wanted(handlers: tuple[Description, ...]) -> Wanted:
    extensions = {ending: _type_of(ending, one) for one in reversed(handlers) for ending in one.extensions}
    return Wanted(frozenset(media_type for one in handlers for media_type in one.media_types), extensions)


def _type_of(extension: str, handler: Description) -> str | None:
    """What a file with this ending is taken for, if neither the server nor its first bytes say."""
    usual = mimetypes.types_map.get(f".{extension}")
    if usual and Wanted(frozenset(handler.media_types)).takes(usual):
        return usual
    return next((media_type for media_type in handler.media_types if "*" not in media_type), None)
