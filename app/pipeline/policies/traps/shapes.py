"""The shapes that a URL has: that of its path, or one for each parameter. Hosts' records are stored by their names."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from longline.core.urls.keys import canonical, url_id
from longline.core.urls.resolve import origin_of, target_of

PAGING = re.compile(r"page|paged|pg|pagenum|page_?n(?:o|um|umber)|offset|start|from|skip", re.IGNORECASE)
ANYWHERE = "**"  # in place of a path: the parameter on any page of the host
_MOST_PARAMETERS = 16
_TOKEN = "{token}"
# Letters and digits that mix more than a word with a number does, a long number, or a UUID.
_has_token = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{8})(?![A-Za-z]*\d{1,4}[A-Za-z]*(?![A-Za-z0-9]))[A-Za-z0-9]*(?:[A-Za-z]\d|\d[A-Za-z])"
    r"|\d{9}|[0-9a-f]{8}-[0-9a-f]{4}-"
).search
_is_slug = re.compile(r"(?:[^-]*-)?[a-z]{3,}-[a-z]{2,}-.*").fullmatch
_ESCAPE_OR_DIGITS = re.compile(r"(%[0-9A-F]{2})|\d+")
_is_numbered_name = re.compile(r"\D{1,24}\d+(?:\.\w+)?").fullmatch
_is_number = re.compile(r"[\d_.-]+(?:\.\w+)?").fullmatch


class Shape(NamedTuple):
    name: str
    rest: str | None = None  # of a parameter or token: the id of the URL without it
    parameter: str | None = None
    part: str | None = None  # of the site, where the shape spans several that may each behave in their own way
    value: str = ""  # of the parameter


class Form(Struct, frozen=True):
    """A URL taken apart, with what looks like random tokens set aside."""

    origin: str
    path: str
    parameters: tuple[tuple[str, str], ...]  # the name with its numbers hidden, and the whole name=value
    tokens: tuple[str, ...]
    shapes: tuple[Shape, ...]

    def id_without(self, names: set[str | None]) -> str:
        return _id(self.origin + self.path, self.parameters, names)


@lru_cache(maxsize=512)
def form_of(url: str) -> Form:
    key = canonical(url)
    origin, (path, _, query) = origin_of(key), target_of(key).partition("?")
    segments, tokens, token_names = path.split("/")[1:], [], set()
    for place, segment in enumerate(segments):
        if len(segment) >= 8 and _has_token(segment) and not _is_slug(segment):
            tokens.append(segment)
            segments[place] = _TOKEN
    parameters = []
    for pair in query.split("&") if query else ():
        name, equals, value = pair.partition("=")
        name = _without_numbers(name) if equals else "*"
        if _has_token(value := value if equals else pair) and not _is_slug(value):
            tokens.append(value)
            token_names.add(name)
        else:
            parameters.append((name, pair))
    path, pattern = "/" + "/".join(segments), _pattern(segments)

    shapes = [] if parameters or tokens else [Shape(pattern, part=_stem(path))]
    if tokens:
        suffix, rest = (
            "&".join(f"{name}={_TOKEN}" for name in sorted(token_names)),
            _id(origin + path, parameters, set()),
        )
        shapes += [
            Shape(f"{pattern}?{suffix}" if suffix else pattern, rest),
            Shape(f"{ANYWHERE}{'?' + suffix if suffix else '/' + _TOKEN}", rest),
        ]
    for name in list(dict(parameters))[:_MOST_PARAMETERS]:
        rest = _id(origin + path, parameters, {name})
        if PAGING.fullmatch(name):  # each listing ends somewhere else, so each is judged by itself
            others = "".join(f"{pair}&" for other, pair in parameters if other != name)
            shapes.append(Shape(f"{path}?{others}{name}="[-200:], rest, name))
        else:
            part = _part_of_site(path, [pair for other, pair in parameters if other != name])
            value = "&".join(pair for other, pair in parameters if other == name)
            shapes += [Shape(f"{place}?{name}=", rest, name, part, value) for place in (pattern, ANYWHERE)]
    return Form(origin, path, tuple(parameters), tuple(tokens), tuple(shapes))


def _without_numbers(name: str) -> str:
    return _stem(name[:40].replace("%5B", "[").replace("%5D", "]"))


def _stem(text: str) -> str:
    return _ESCAPE_OR_DIGITS.sub(lambda found: found[1] or "N", text)


def _part_of_site(path: str, other_parameters: list[str]) -> str:
    """A page's folder. A numbered series, a script's view and a page at the top are each a part of their own."""
    folder, _, name = path.rstrip("/").rpartition("/")
    if other_parameters or not folder or _is_numbered_name(name):
        return _stem(f"{folder}/{name}?{'&'.join(other_parameters[:2])}")
    return _stem(folder)


def _id(page: str, parameters: Sequence[tuple[str, str]], without: set[str | None]) -> str:
    query = "&".join(pair for name, pair in parameters if name not in without)
    return url_id(f"{page}?{query}" if query else page)


def _pattern(segments: list[str]) -> str:
    """/cal/2031/03 is /cal/N/N, /news/a-story is /news/*, and whatever lies deeper than three levels is **."""
    kinds = [s if s in ("", _TOKEN) else "N" if _is_number(s) else "*" for s in segments[:3]]
    if kinds[0] == "*" and len(segments) > 1 and segments[1]:
        kinds[0] = _without_numbers(segments[0])
    return "/" + "/".join(kinds) + ("/**" if any(segments[3:]) else "")
