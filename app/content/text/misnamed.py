"""Tells a page's own content from the menus, sidebars and hidden parts whose marks it may bear."""

import re

from turbohtml import Element

from longline.content.text.element_roles import CONTENT, Role, role_when_shown

LABELS = frozenset(("h2", "h3", "h4", "h5", "h6", "dt", "summary"))

_SIGN = "[$€£¥₹₽₩₺₫฿₴₪￥元円원]"
_CODES = ("USD", "EUR", "GBP", "CHF", "Rs", "kr", "zł", "Kč", "Ft", "lei", "руб", "грн", "บาท")
# A number and its currency. It starts with a digit and looks behind, which makes the search several times faster.
_BEFORE = "|".join(rf"(?<={name}\d)|(?<={name}\s\d)" for name in (_SIGN, *_CODES[:4], r"Rs\."))
_PRICE = re.compile(rf"[0-9](?:{_BEFORE}|(?:[,.]-)?\s?(?:{_SIGN}|(?:{'|'.join(_CODES)})\b))")
_PANEL = re.compile(r"accordion|answer|collaps|faq|tab-?pan|spoiler", re.IGNORECASE)
_ELSEWHERE = re.compile(r"related|recommend|recent|popular|trending|sponsor|nav|menu|footer")
_CATALOGUE = 6  # prices
_SAMPLE = 3000  # characters
_QUESTION_MARKS = ("?", "？", "؟")
_FEW_NODES = 5  # a button, an icon and white space
_LONGEST_QUESTION = 300
_LONGEST_FACTS = 2000
_LONGEST_FACT = 80  # characters, on average


def _names(element: Element) -> str:
    return f"{element.attr('class') or ''} {element.attr('id') or ''}"[:300].lower()


def _is_question(text: str) -> bool:
    return len(text) < _LONGEST_QUESTION and text.endswith(_QUESTION_MARKS)


def has_price(text: str) -> bool:
    return _PRICE.search(text) is not None


def is_panel(element: Element, tag: str, tag_before: str, text_before: str) -> bool:
    """Whether a hidden element opens at a click, as an answer under its question does."""
    if tag_before in LABELS or _is_question(text_before) or _PANEL.search(_names(element)):
        return tag != "form" and role_when_shown(element, tag) <= CONTENT
    return False


def is_panel_label(button: Element, box_tag: str) -> bool:
    """Whether a button is the heading of a panel, and no command."""
    if box_tag in LABELS:
        parent = button.parent
        return parent is not None and len(parent) <= _FEW_NODES and parent.text.strip() == button.text.strip()
    if button.attr("aria-expanded") is not None and _is_question(button.text.strip()):
        return True
    names = _names(button)
    return "accordion" in names or "faq" in names


def is_catalogue(element: Element, text: str) -> bool:
    """Whether "search-results", a "gallery" or "ads" are the goods that the page lists."""
    return not _ELSEWHERE.search(_names(element)) and len(_PRICE.findall(text[:_SAMPLE])) >= _CATALOGUE


def may_be_bill_of_fare(element: Element, tag: str) -> bool:
    return tag not in ("nav", "footer") and "menu" in _names(element) and element.attr("role") is None


def is_own(element: Element, role: Role, pieces: list[str], in_content: bool) -> bool:
    """Whether a "menu" lists dishes, or a sidebar facts such as ingredients. The site's own consist of links."""
    length = sum(map(len, pieces))
    if role is Role.SIDEBAR and length > _LONGEST_FACTS:
        return False
    if role is Role.CHROME and has_price(" | ".join(pieces)[:_SAMPLE]):
        most_linked = 0.8
    elif in_content and len(pieces) > 1 and (role is Role.CHROME or length < _LONGEST_FACT * len(pieces)):
        most_linked = 0.3
    else:
        return False
    linked = sum(len(control.text.strip()) for control in element.iter_elements(("a", "button", "label")))
    return linked < most_linked * length
