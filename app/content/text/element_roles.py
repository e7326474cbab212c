"""What an element is for, judged by its tag, ARIA role, class and id. No rule names a site."""

import re
from enum import IntEnum
from functools import lru_cache

from turbohtml import Element


class Role(IntEnum):
    """Ordered: of several hints on one element, the last in this list wins."""

    PLAIN = 0
    CONTENT = 1  # says that it holds the main text
    ASIDE = 2  # probably not main text, but may be this page's own
    SIDEBAR = 3
    COMMENTS = 4
    HIDDEN = 5
    CHROME = 6  # menus and adverts, which differ between copies of one page
    NOTICE = 7  # consent requests and other dialogs, often the longest prose on a page


_TAGS = {
    **dict.fromkeys(("article", "main"), Role.CONTENT),
    **dict.fromkeys(("figcaption", "label"), Role.ASIDE),
    "aside": Role.SIDEBAR,
    **dict.fromkeys(("nav", "footer", "menu", "button"), Role.CHROME),
    "dialog": Role.NOTICE,
}
_ARIA = {
    **dict.fromkeys(("main", "article"), Role.CONTENT),
    "complementary": Role.SIDEBAR,
    **dict.fromkeys(("navigation", "banner", "contentinfo", "search", "menu", "menubar", "toolbar"), Role.CHROME),
    **dict.fromkeys(("dialog", "alertdialog"), Role.NOTICE),
}
# Words of a class or id that count only when they stand alone, as "ad" does in "ad-slot" and not in "header".
_WORDS = {
    **dict.fromkeys((
        "author", "authors", "banner", "bio", "categories", "contact", "credit", "credits", "cta", "date", "follow",
        "latest", "like", "likes", "masthead", "meta", "more", "next", "popular", "prev", "previous", "print",
        "promo", "rail", "rating", "recent", "search", "share", "shares", "tag", "tags", "time", "tools",
    ), Role.ASIDE),
    "respond": Role.COMMENTS,
    **dict.fromkeys((
        "ad", "ads", "adv", "dfp", "login", "menu", "modal", "nav", "pager", "popup", "signup", "skip", "toolbar",
    ), Role.CHROME),
    "cmp": Role.NOTICE,
}  # fmt: skip
# Stems that count anywhere in a word.
_STEMS = (
    (Role.NOTICE, re.compile("cookie|consent|gdpr")),
    (
        Role.CHROME,
        re.compile(
            "advert|adsense|adsbygoogle|werbung|anzeige|sponsor|navbar|navigation|mainnav|subnav|topnav|mainmenu"
            "|submenu|breadcrumb|footer|pagination|newsletter|copyright"
        ),
    ),
    (Role.COMMENTS, re.compile("comment(?!ar[yi])|kommentar|komentar|comentario|disqus")),
    (Role.SIDEBAR, re.compile("sidebar")),
    (
        Role.ASIDE,
        re.compile(
            "related|recommend|sharing|sharedaddy|social|byline|caption|subscri|trending|outbrain|taboola"
            "|timestamp|dateline|metadata|gallery|slideshow|carousel|disclaimer|readmore|noprint|nocontent"
        ),
    ),
)
_SHORTEST_STEM = 4
_WHOLE_NAMES = {
    **dict.fromkeys(("content", "article", "main"), Role.CONTENT),
    **dict.fromkeys(("widget", "most-read"), Role.SIDEBAR),
    **dict.fromkeys((
        "sr-only", "screen-reader-text", "visually-hidden", "visuallyhidden", "hidden", "hide", "headerlink",
    ), Role.HIDDEN),
}  # fmt: skip
_CONTENT_NAME = re.compile(r"(?:article|entry|post|story|main|blog|news)[-_]*(?:body|content|text)")
# Names with these describe the page's subject or layout, not the element: "tag-cookies", "has-sidebar".
_DESCRIPTIVE_STARTS = ("tag-", "category-", "format-", "type-", "status-", "is-")
_DESCRIPTIVE_WORDS = {"has", "with", "no", "without", "and"}
_CALLOUT = re.compile(r"note|tip|warning|caution|admonition|callout|topic")  # manuals put these in <aside>
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_LONGEST_NAMES = 300  # bounds what the caches hold
_ANCHORED_TAGS = {"section", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "span", "a"}
PLAIN, CONTENT, HIDDEN = Role.PLAIN, Role.CONTENT, Role.HIDDEN  # looking a member up is slow for a loop over elements


def role_of(element: Element, tag: str) -> Role:
    role = _TAGS.get(tag, PLAIN)
    unread = len(element.attrs)
    if not unread:
        return role
    attribute = element.attr
    if names := attribute("class"):
        unread -= 1
        if tag == "aside" and _CALLOUT.search(names):
            role = PLAIN
        elif (named := _role_of_names(names[:_LONGEST_NAMES])) > role:
            role = named
    if unread <= (tag == "a"):  # most elements have only a class, and a link its target
        return role
    if attribute("hidden") not in (None, "until-found") or ((style := attribute("style")) and _INVISIBLE.search(style)):
        return PLAIN if attribute("role") == "tabpanel" else HIDDEN
    if attribute("itemprop") == "articleBody":
        return CONTENT
    if aria := attribute("role"):
        role = max(role, _ARIA.get(aria, PLAIN))
    # The id of a section or a heading is usually made from its words: "cookie-objects".
    if tag not in _ANCHORED_TAGS and (name := attribute("id")) and not element.has_class("section"):
        named = _role_of_name(name[:_LONGEST_NAMES])
        return named if named > role else role
    return role


def role_when_shown(element: Element, tag: str) -> Role:
    """The role of a hidden element once a script has shown it."""
    names = f"{element.attr('class') or ''} {element.attr('id') or ''}"[:_LONGEST_NAMES].split()
    named = (_role_of_name(name) for name in names if name not in ("hidden", "hide"))
    return max(_TAGS.get(tag, PLAIN), _ARIA.get(element.attr("role") or "", PLAIN), *named)


@lru_cache(maxsize=8192)
def _role_of_names(names: str) -> Role:
    if ":" in names:  # "hidden md:block" shows on all but the smallest screens
        names = names.replace("hidden", "")
    role = PLAIN
    for name in names.split():
        if (named := _role_of_name(name)) > role:
            role = named
    return role


@lru_cache(maxsize=8192)
def _role_of_name(name: str) -> Role:
    lowered = name.lower()
    if lowered in _WHOLE_NAMES:
        return _WHOLE_NAMES[lowered]
    words = _WORD.findall(name)
    role = PLAIN
    for word in words:
        if (named := _role_of_word(word)) > role:
            role = named
    if not role and _CONTENT_NAME.search(lowered):
        role = CONTENT
    if role and (lowered.startswith(_DESCRIPTIVE_STARTS) or not _DESCRIPTIVE_WORDS.isdisjoint(words[:-1])):
        return PLAIN
    return role


@lru_cache(maxsize=16384)
def _role_of_word(word: str) -> Role:
    word = word.lower()
    if word in _WORDS or len(word) < _SHORTEST_STEM:
        return _WORDS.get(word, PLAIN)
    for role, stems in _STEMS:
        if stems.search(word):
            return role
    return PLAIN
