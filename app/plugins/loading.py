"""Finds and imports a plug-in. This runs in the plug-ins' own process."""

import hashlib
import importlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from longline.core.settings.plugin_names import Kind
from longline.plugins.results import BadPlugin
from longline.plugins.wire_format import Description

Plugin = Callable[[Any], object]

_is_media_type = re.compile(r"[\w.+-]+/(?:[\w.+-]+|\*)", re.ASCII).fullmatch
_is_extension = re.compile(r"\w+", re.ASCII).fullmatch


def load(kind: Kind, name: str) -> tuple[Plugin, Description]:
    """A class stands for its one instance."""
    place, _, attribute = (name if ":" in name else _entry_point(kind, name)).rpartition(":")
    module = _run_file(place) if place.endswith(".py") else importlib.import_module(place)
    try:
        found: Any = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise BadPlugin(f"{place} has no {attribute}") from None
    digest = _digest(module, inspect.getmodule(found))
    plugin: Any = found() if inspect.isclass(found) else found
    _require_callable(plugin)
    return plugin, _describe_handler(plugin, digest) if kind == "handler" else Description(digest)


def import_last_from(*folders: str) -> None:
    """Last, so that they shadow nothing."""
    sys.path += [folder for folder in folders if folder not in sys.path]


def _entry_point(kind: Kind, name: str) -> str:
    from importlib.metadata import entry_points  # slow to import

    installed = entry_points(group=f"longline.{kind}s")
    targets = sorted({f"{point.module}:{point.attr or ''}" for point in installed.select(name=name)})
    if len(targets) > 1:
        raise BadPlugin(f"several packages use that name: choose {' or '.join(targets)}")
    if not targets:
        others = f"installed are {', '.join(sorted(installed.names))}" if installed else "none is installed"
        raise BadPlugin(f"no {kind} has that name ({others}); name your own as module:name or file.py:name")
    return targets[0]


@cache
def _run_file(path: str) -> ModuleType:
    """Once, so that the plug-ins of one file share its state. Its name clashes with no module's."""
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise BadPlugin(f"cannot read {path}: {error.strerror}") from None
    module = ModuleType(f"longline_plugin_{len(sys.modules)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    import_last_from(str(Path(path).parent))
    exec(compile(source, path, "exec"), vars(module))
    return module


def _digest(*modules: ModuleType | None) -> str:
    digest = hashlib.sha256()
    for module in modules:
        with suppress(OSError):
            digest.update(Path(getattr(module, "__file__", None) or "").read_bytes())
    return digest.hexdigest()


def _require_callable(plugin: Any) -> None:
    if not callable(plugin):
        raise BadPlugin(f"it is not a function, and a {type(plugin).__name__} cannot be called")
    if inspect.iscoroutinefunction(plugin) or inspect.iscoroutinefunction(plugin.__call__):
        raise BadPlugin("it is async: wrap it in a function that calls asyncio.run")
    try:
        inspect.signature(plugin).bind(None)
    except TypeError:
        raise BadPlugin("it must take one argument") from None
    except ValueError:  # native code may have no signature
        pass


def _describe_handler(handler: Plugin, digest: str) -> Description:
    types, extensions = _words(handler, "media_types"), [word.lstrip(".") for word in _words(handler, "extensions")]
    if not types or not all(map(_is_media_type, types)):
        raise BadPlugin('its media_types must list types such as "application/pdf" or "image/*"')
    if "text/html" in types or "application/xhtml+xml" in types:
        raise BadPlugin("Longline reads HTML itself: use an extractor to add to it")
    if not all(map(_is_extension, extensions)):
        raise BadPlugin('its extensions must list endings such as "pdf"')
    return Description(digest, tuple(types), tuple(extensions))


def _words(handler: Plugin, attribute: str) -> list[str]:
    given = getattr(handler, attribute, ())
    words = [given] if isinstance(given, str) else sorted(given) if isinstance(given, set | frozenset) else given
    return [str(word).strip().lower() for word in words]
