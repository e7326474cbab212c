"""Judges a link by its batch's rules."""

import re
from collections.abc import Container

from longline.core.batch import BatchRules, FeedLink, FoundLink
from longline.core.reasons import Reason
from longline.core.requisites import Role
from longline.core.settings.model import Settings
from longline.core.states import FeedKind
from longline.core.urls.domains import registered_domain, without_www
from longline.core.urls.keys import canonical
from longline.core.urls.refusals import Refusal, refuse_shape
from longline.core.urls.resolve import host_of, target_of
from longline.core.urls.routes import without_route
from longline.core.urls.session_links import is_logout
from longline.pipeline.policies.block_lists import blocked

MOST_FEED_HOPS = 8  # indexes within indexes, and redirects
LOGOUT_RULE = "it looks like a logout link; as a seed it would be fetched"


def scope_keys(scope: str, url: str) -> list[str]:
    """The keys of which any one puts the URL in scope, the narrowest last. A folder's name counts as within it."""
    if scope == "domain":
        return [registered_domain(host_of(url))]
    site = without_www(host_of(url))
    if scope != "prefix":
        return [site]
    path = path_of(url).removesuffix("/") + "/"
    return [site + path[: slash.end()] for slash in re.finditer("/", path)]


def folder_key(url: str) -> str:
    """The key of the folder that holds the URL."""
    return without_www(host_of(url)) + path_of(url).rpartition("/")[0] + "/"


def path_of(url: str) -> str:
    return target_of(canonical(without_route(url))).partition("?")[0]


def judge_link(
    rules: BatchRules, settings: Settings, link: FoundLink, outside: bool, handled: Container[str]
) -> Refusal | None:
    """`outside` says that it is out of scope, and `handled` are the file extensions that a handler takes."""
    # Depth and weak links come last: a better link can lift those, and no other.
    if outside:
        return Refusal(Reason.SCOPE, f"outside the seeds' {rules.scope}")
    shape = refuse_shape(link.url, settings.max_url_length, handled)
    # A handler lifts "extension" later, and must not let in what only a weak link leads to.
    if (
        shape
        and (link.depth or shape.reason is Reason.TOO_LONG)
        and not (link.weak and shape.reason is Reason.EXTENSION)
    ):
        return shape
    if refusal := blocked(settings, link.url):
        return refusal
    if link.parent is None:
        return None
    if (
        settings.controls.rules
        and settings.controls.has_credentials(host_of(link.url))
        and is_logout(link.url, link.anchor)
    ):
        return Refusal(Reason.LOGOUT, LOGOUT_RULE)
    if link.hops > settings.max_redirects:
        return Refusal(Reason.TOO_MANY_REDIRECTS, f"more than {settings.max_redirects} redirects")
    if refusal := judge_by_filters(rules, link):
        return refusal
    if link.weak is Reason.NOFOLLOW:
        return Refusal(Reason.NOFOLLOW, "every link to it says nofollow")
    if link.weak:
        return Refusal(Reason.OFF_TOPIC, f"topic_detour is {settings.topic_detour}")
    if rules.max_depth is not None and link.depth > rules.max_depth:
        return Refusal(Reason.DEPTH, f"max_depth is {rules.max_depth}")
    return None


def judge_by_filters(rules: BatchRules, link: FoundLink) -> Refusal | None:
    """They bind no seed."""
    if link.parent is None:
        return None
    if refusal := _excluded(rules, link.url):
        return refusal
    if rules.include and link.depth > 0 and not any(re.search(pattern, link.url) for pattern in rules.include):
        return Refusal(Reason.INCLUDE, "matches none of: " + "  ".join(rules.include))
    return None


def judge_feed_link(rules: BatchRules, settings: Settings, link: FeedLink, outside: bool) -> Refusal | None:
    if link.hops > MOST_FEED_HOPS:
        return Refusal(Reason.TOO_MANY_REDIRECTS, f"more than {MOST_FEED_HOPS} indexes and redirects lead to it")
    if link.found_on is None:
        return blocked(settings, link.url)
    # A host's sitemap lies at its root, whatever folder the batch keeps to.
    at_home = link.kind != FeedKind.FEED and without_www(host_of(link.url)) == without_www(host_of(link.found_on))
    if outside and not at_home:
        return Refusal(Reason.SCOPE, f"outside the seeds' {rules.scope}")
    if rules.max_depth is not None and link.depth >= rules.max_depth and link.depth > 0:
        return Refusal(Reason.DEPTH, f"its entries would lie beyond max_depth, which is {rules.max_depth}")
    return _excluded(rules, link.url) or blocked(settings, link.url)


def judge_requisite(rules: BatchRules, settings: Settings, url: str, role: Role) -> Refusal | None:
    """Scope, depth and --include choose pages, and do not bind what those need."""
    if len(url) > settings.max_url_length:
        return Refusal(Reason.TOO_LONG, f"longer than {settings.max_url_length:,} characters")
    if settings.controls.rules and settings.controls.has_credentials(host_of(url)) and is_logout(url):
        return Refusal(Reason.LOGOUT, LOGOUT_RULE)
    return blocked(settings, url) or (None if role is Role.ROBOTS else _excluded(rules, url))


def _excluded(rules: BatchRules, url: str) -> Refusal | None:
    for pattern in rules.exclude:
        if re.search(pattern, url):
            return Refusal(Reason.EXCLUDE, pattern)
    return None
