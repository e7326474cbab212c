"""Applies a user's site rules to a page's tree, before anything is guessed about it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain

from turbohtml import Document, Element

from longline.content.text.blocks import Block
from longline.content.text.layout import UNSEEN, read_layout
from longline.content.text.metadata import one_line
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules, split_attribute

_MOST_VALUES = 1000  # of one field
_LONGEST_VALUE = 100_000


@dataclass(frozen=True)
class RuleEffects:
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)  # as `hosts set` takes them
    chose_content: bool = False  # the body now holds only what `content` matched
    outside: list[Block] = field(default_factory=list)  # what `content` left out
    dropped: list[Block] = field(default_factory=list)


def apply_site_rules(document: Document, rules: SiteRules) -> RuleEffects:
    """Every selector sees the page as it came. A `content` that finds no text leaves the choice to the extractor."""
    if rules == NO_SITE_RULES:
        return RuleEffects()
    values = {name: _values(document, rule) for name, rule in rules.fields.items()}
    content = {selector: document.select(selector) for selector in rules.content}
    drops = {selector: document.select(selector) for selector in rules.drop}
    removed = Element("div")
    for element in _outermost(chain(*drops.values())):
        removed.extend(list(element) if element.tag in ("html", "body") else [element])
    shown = {one for one in _outermost(chain(*content.values())) if removed not in one.ancestors and _has_text(one)}
    chosen = [element for element in document.iter_elements() if element in shown] if shown else []

    unmatched = [f"--content {selector}" for selector, found in content.items() if not _any_within(found, shown)]
    unmatched += [f"--drop {selector}" for selector, found in drops.items() if not found]
    unmatched += [f"--field {name}={rules.fields[name]}" for name, found in values.items() if not found]
    fields = {name: found if len(found) > 1 else found[0] for name, found in values.items() if found}
    dropped, body = read_layout(removed).blocks, document.select_one("body")
    if not chosen or body is None:
        return RuleEffects(fields, unmatched, False, [], dropped)
    if chosen[0].tag in ("html", "body"):
        return RuleEffects(fields, unmatched, True, [], dropped)
    holders = []
    for element in chosen:  # a box each, so that inline matches do not run together and code keeps its lines
        holders.append(Element("pre" if element.tag != "pre" and element.closest("pre") else "div"))
        holders[-1].append(element)
    outside = read_layout(document).blocks
    body.clear()
    body.extend(holders)
    return RuleEffects(fields, unmatched, True, outside, dropped)


def _values(document: Document, rule: str) -> list[str]:
    selector, attribute = split_attribute(rule)
    elements = document.select(selector)[:_MOST_VALUES]
    found = (element.attr(attribute.lower()) or "" if attribute else _text_of(element) for element in elements)
    return list(filter(None, (one_line(value, _LONGEST_VALUE) for value in found)))


def _text_of(element: Element) -> str:
    return element.text if element.tag in UNSEEN else element.to_text()


def _has_text(element: Element) -> bool:
    return element.tag not in UNSEEN and bool(read_layout(element).blocks)


def _any_within(elements: Iterable[Element], outer: set[Element]) -> bool:
    return any(not outer.isdisjoint((element, *element.ancestors)) for element in elements)


def _outermost(elements: Iterable[Element]) -> list[Element]:
    found = dict.fromkeys(elements)
    return [element for element in found if not any(ancestor in found for ancestor in element.ancestors)]
