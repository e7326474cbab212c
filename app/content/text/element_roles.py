"""What an element says that it is for by its tag, ARIA role and style, as bits."""

import re

from turbohtml import Element

ROLES = (
    "hidden", "main", "article", "navigation", "aside", "header", "footer", "dialog", "form", "figure", "caption",
    "quotation", "table", "list item", "definition list", "section", "details", "heading", "unspoken", "link target",
)  # fmt: skip
(
    HIDDEN, MAIN, ARTICLE, NAVIGATION, ASIDE, HEADER, FOOTER, DIALOG, FORM, FIGURE, CAPTION,
    QUOTATION, TABLE, ITEM, DEFINITIONS, SECTION, DETAILS, HEADING, UNSPOKEN, TARGET,
) = (1 << bit for bit in range(len(ROLES)))  # fmt: skip

_TAGS = {
    "main": MAIN, "article": ARTICLE, "nav": NAVIGATION, "menu": NAVIGATION, "aside": ASIDE, "header": HEADER,
    "footer": FOOTER, "dialog": DIALOG, "form": FORM, "figure": FIGURE, "figcaption": CAPTION, "table": TABLE,
    "blockquote": QUOTATION, "li": ITEM, "dl": DEFINITIONS, "section": SECTION, "details": DETAILS,
    **{f"h{level}": HEADING for level in range(1, 7)},
}  # fmt: skip
_ARIA = {
    "main": MAIN, "article": ARTICLE, "complementary": ASIDE, "banner": HEADER, "contentinfo": FOOTER,
    "dialog": DIALOG, "alertdialog": DIALOG,
    **dict.fromkeys(("navigation", "search", "menu", "menubar", "toolbar"), NAVIGATION),
}  # fmt: skip
# Style sheets are not read, but these classes mean the same in all of them.
_HIDING_CLASSES = {"hidden", "hide", "d-none", "sr-only", "screen-reader-text", "visually-hidden", "visuallyhidden"}
_SHOWN_ON_WIDE_SCREENS = re.compile(r"(?:\w:|\bd-\w\w-)(?:block|flex|grid|inline|table)")
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)

_LONGEST_NAMES = 120  # characters


def describe(element: Element, tag: str) -> tuple[int, str, str]:
    """Its roles, its classes and its id."""
    roles = _TAGS.get(tag, 0)
    if not (unread := len(element.attrs)):
        return roles, "", ""
    attribute = element.attr
    if classes := attribute("class") or "":
        if _hides(classes):
            roles |= HIDDEN
        if unread == 1:
            return roles, classes[:_LONGEST_NAMES], ""
    if (name := attribute("id") or "") and (roles & (HEADING | SECTION) or tag == "dt"):
        roles |= TARGET
        name = name if roles & SECTION else ""  # a heading's id is made from its words
    if _is_styled_hidden(element):
        roles |= HIDDEN
    if aria := attribute("role"):
        roles = roles & ~HIDDEN | DETAILS if aria == "tabpanel" else roles | _ARIA.get(aria, 0)
    if attribute("aria-hidden") == "true":
        roles |= UNSPOKEN
    if attribute("itemprop") == "articleBody":
        roles |= ARTICLE
    return roles, classes[:_LONGEST_NAMES], name[:_LONGEST_NAMES]


def is_hidden(element: Element) -> bool:
    if (classes := element.attr("class")) and _hides(classes):
        return True
    return len(element.attrs) > (classes is not None) and _is_styled_hidden(element)


def _is_styled_hidden(element: Element) -> bool:
    style = element.attr("style")
    return bool(style and _INVISIBLE.search(style)) or element.attr("hidden") not in (None, "until-found")


def _hides(classes: str) -> bool:
    if "hid" not in classes and "d-none" not in classes and "r-" not in classes:  # as most are, and quicker
        return False
    return not _HIDING_CLASSES.isdisjoint(classes.split()) and not _SHOWN_ON_WIDE_SCREENS.search(classes)
