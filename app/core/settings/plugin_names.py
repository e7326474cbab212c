"""How settings name plug-ins: `module:name`, `file.py:name`, or the name of an entry point."""

import inspect
import os
import re
from contextlib import suppress
from typing import Any, Literal

from longline.core.plain_text import one_line

Kind = Literal["handler", "filter", "scorer", "extractor"]

PLUGIN_KEYS = frozenset({"handlers", "url_filters", "scorer", "extractors"})

_is_entry_point = re.compile(r"\w[\w.-]*(?<!\.py)").fullmatch


def as_named(given: Any) -> Any:
    """Turns functions and classes, alone or in a list, into names."""
    if isinstance(given, list | tuple | set):
        return [as_named(item) for item in given]
    if inspect.isfunction(given) or inspect.isclass(given):
        # Workers may not share this process's import path, but a package is installed.
        if "." in given.__module__:
            return f"{given.__module__}:{given.__qualname__}"
        with suppress(OSError, TypeError):
            if os.path.isfile(path := inspect.getfile(given)) and "ipykernel_" not in path:
                return f"{path}:{given.__qualname__}"
        raise ValueError(
            "it must be defined in a file, which the workers can load. In a notebook, begin its cell with "
            f'`%%writefile plugins.py`, with its imports, and give "plugins.py:{given.__name__}"'
        )
    return given


def full_name(name: str) -> str:
    """With a file's path made absolute, as workers may run in another folder."""
    if _is_entry_point(name):
        return name
    place, _, attribute = name.rpartition(":")
    if not place or not attribute.isidentifier() or place == "__main__":
        raise ValueError("expected module:function or file.py:function, which the workers can load, or an entry point")
    return f"{os.path.abspath(os.path.expanduser(place))}:{attribute}" if place.endswith(".py") else name


def label_of(name: str) -> str:
    """For notes and rules, which need no folder."""
    return one_line(os.path.basename(name), 100)
