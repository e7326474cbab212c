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
    COMMENTS = 3
    HIDDEN = 4
    CHROME = 5  # menus and adverts, which differ between copies of one page
    NOTICE = 6  # consent requests and other dialogs, often the longest prose on a page


_TAGS = {
    **dict.fromkeys(("article", "main"), Role.CONTENT),
    **dict.fromkeys(("aside", "figcaption", "label"), Role.ASIDE),
    **dict.fromkeys(("nav", "footer", "menu", "button"), Role.CHROME),
    "dialog": Role.NOTICE,
}
_ARIA = {
    **dict.fromkeys(("main", "article"), Role.CONTENT),
    "complementary": Role.ASIDE,
    **dict.fromkeys(("navigation", "banner", "contentinfo", "search", "menu", "menubar", "toolbar"), Role.CHROME),
    **dict.fromkeys(("dialog", "alertdialog"), Role.NOTICE),
}


def _names(whole: str, within: str) -> re.Pattern[str]:
    """Match any of `whole` as a word of a hyphenated name, or any of `within` anywhere in it."""
    return re.compile(rf"(?<![a-z])(?:{'|'.join(whole.split())})(?![a-z])|{'|'.join(within.split())}")


_NAMES = (
    (Role.NOTICE, _names("cmp", "cookie consent gdpr")),
    (
        Role.CHROME,
        _names(
            "ads? adv dfp nav menu skip pager modal popup login signup toolbar",
            "advert adsense adsbygoogle werbung anzeige sponsor navbar navigation mainnav subnav topnav mainmenu "
            "submenu breadcrumb footer pagination newsletter copyright",
        ),
    ),
    (Role.COMMENTS, _names("respond", "comment(?!ar[yi]) kommentar komentar comentario disqus")),
    (
        Role.ASIDE,
        _names(
            "tags? meta date time authors? bio credits? share shares promo rail more next prev previous print "
            "search rating likes? cta banner popular latest recent categories follow tools masthead contact",
            "sidebar related recommend sharing sharedaddy social byline caption subscri trending outbrain taboola "
            "timestamp dateline metadata gallery slideshow carousel disclaimer readmore most-read ^widget$ noprint "
            "nocontent",
        ),
    ),
    (
        Role.CONTENT,
        re.compile(r"(?:article|entry|post|story|main|blog|news)-*(?:body|content|text)|^(?:content|article|main)$"),
    ),
)
_HIDDEN_NAMES = frozenset(
    ("sr-only", "screen-reader-text", "visually-hidden", "visuallyhidden", "hidden", "hide", "headerlink")
)
# These describe the page's layout or subject, not the element: "has-sidebar", "tag-cookies".
_DESCRIPTIVE = re.compile(r"^(?:tag|category|format|type|status|is)-|(?:^|-)(?:has|with|no|without|and)-")
_CALLOUT = re.compile(r"note|tip|warning|caution|admonition|callout|topic")  # manuals put these in <aside>
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|_")
_INVISIBLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_LONGEST_NAMES = 300  # bounds what the caches hold
_ANCHORED_TAGS = frozenset(("section", "dt", "h1", "h2", "h3", "h4", "h5", "h6", "span"))


def role_of(element: Element, tag: str) -> Role:
    role = _TAGS.get(tag, Role.PLAIN)
    if not element.attrs:
        return role
    attribute = element.attr
    if attribute("hidden") not in (None, "until-found") or ((style := attribute("style")) and _INVISIBLE.search(style)):
        return Role.PLAIN if attribute("role") == "tabpanel" else Role.HIDDEN
    if attribute("itemprop") == "articleBody":
        return Role.CONTENT
    if aria := attribute("role"):
        role = max(role, _ARIA.get(aria, Role.PLAIN))
    if names := attribute("class"):
        if tag == "aside" and _CALLOUT.search(names):
            return Role.PLAIN
        role = max(role, _role_of_names(names[:_LONGEST_NAMES]))
    # The id of a section or a heading is usually made from its words: "cookie-objects".
    if tag not in _ANCHORED_TAGS and (name := attribute("id")) and not element.has_class("section"):
        role = max(role, _role_of_name(name[:_LONGEST_NAMES]))
    return role


@lru_cache(maxsize=8192)
def _role_of_names(names: str) -> Role:
    if ":" in names:  # "hidden md:block" shows on all but the smallest screens
        names = names.replace("hidden", "")
    return max(map(_role_of_name, names.split()), default=Role.PLAIN)


@lru_cache(maxsize=8192)
def _role_of_name(name: str) -> Role:
    name = name.lower() if name.islower() and "_" not in name else _CAMEL.sub("-", name).lower()
    if name in _HIDDEN_NAMES:
        return Role.HIDDEN
    if _DESCRIPTIVE.search(name):
        return Role.PLAIN
    return next((role for role, pattern in _NAMES if pattern.search(name)), Role.PLAIN)
