"""What a page and its headers ask of a robot: robots rules, refreshes and Link headers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from msgspec import Struct

# Rules that take a value. Their names are not a robot's, and the value "none" is not the rule "none".
_VALUED_RULE = re.compile(r"(?:max-[a-z-]+|unavailable_after)\s*:\s*[^\s,;]*")
_ROBOT_NAME = re.compile(r"\s*([a-z*][\w*.-]*)\s*:")
_WORD = re.compile(r"[\w-]+")
_MAX_RULES_LENGTH = 2048

_REFRESH = re.compile(
    r"\s*+(?=[\d.])(\d*+)[\d.]*+(?:\Z|(?=[;,\s])\s*+[;,]?\s*+(?:url\s*+=\s*+)?(.*))", re.I | re.S | re.A
)
_LINK_VALUE = re.compile(r"""<([^<>]*+)>((?:[^,"<]++|"[^"]*+"?)*+)""")
_LINK_PARAMETER = re.compile(r""";\s*+([\w*-]++)\s*+=\s*+(?:"([^"]*+)"?|([^;]*+))""")


class RobotRules(Struct, frozen=True):
    """`noindex` names the directive that forbids keeping the page."""

    noindex: str | None
    nofollow: bool
    noimageindex: bool = False


@dataclass(frozen=True, slots=True)
class Refresh:
    """A refresh that leads somewhere."""

    delay: float
    href: str


def robot_rules(metas: Iterable[tuple[str, str]], header_values: Iterable[str], token: str) -> RobotRules:
    """Combine meta elements, as (name, content), and X-Robots-Tag values. The strictest rule wins."""
    token = token.lower()
    said = [("X-Robots-Tag", _header_words(value, token)) for value in header_values]
    said += [(f"meta {name}", _words(content)) for name, content in metas if name in ("robots", token)]
    noindex = next((f"{place}: {word}" for place, words in said for word in ("noindex", "none") if word in words), None)
    nofollow = any("nofollow" in words or "none" in words for _, words in said)
    return RobotRules(noindex, nofollow, any("noimageindex" in words for _, words in said))


def _words(rules: str) -> set[str]:
    return set(_WORD.findall(_VALUED_RULE.sub("", rules[:_MAX_RULES_LENGTH].lower())))


def _header_words(value: str, token: str) -> set[str]:
    """A robot's name binds the rules after it, up to the next name or the end of the header."""
    words: set[str] = set()
    for_us = True
    for rule in _VALUED_RULE.sub("", value[:_MAX_RULES_LENGTH].lower()).split(","):
        if named := _ROBOT_NAME.match(rule):
            for_us = named[1] in (token, "robots", "*")
        if for_us:
            words.update(_WORD.findall(rule, named.end() if named else 0))
    return words


def read_refresh(value: str) -> Refresh | None:
    """Read a Refresh header or its meta element by the HTML Standard; None if it is malformed or only reloads."""
    if not (found := _REFRESH.match(value)) or not (href := found[2]):
        return None
    if href[0] in "'\"":
        href = href[1:].partition(href[0])[0]
    return Refresh(float(found[1] or 0), href)


def header_links(values: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """Yield (href, rel, type) for each link in Link headers that is about this page."""
    for value in values:
        for href, source in _LINK_VALUE.findall(value):
            given = {name.lower(): quoted or bare for name, quoted, bare in reversed(_LINK_PARAMETER.findall(source))}
            if "anchor" not in given:
                yield href, given.get("rel", ""), given.get("type", "")
