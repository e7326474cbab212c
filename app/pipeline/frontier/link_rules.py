"""A batch's rules, and the judgement of links by them."""

import re
from collections.abc import Collection, Container, Iterable
from dataclasses import dataclass, fields

from msgspec import Struct
from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.core.outcomes import Merit
from longline.core.settings.model import Settings
from longline.core.urls.domains import registered_domain, without_www
from longline.core.urls.keys import canonical
from longline.core.urls.refusals import Refusal, refuse_shape
from longline.core.urls.resolve import host_of, target_of
from longline.pipeline.frontier.link_plugins import filtered, keep_alive
from longline.pipeline.frontier.plugin_faults import Faults
from longline.pipeline.policies.block_lists import blocked
from longline.pipeline.policies.topic import read_topic
from longline.plugins.active import wanted_by

SCOPES = ("prefix", "host", "domain", "any")
WEAK = 1 << 30  # a weak link's worth, as a depth: worse than that of any other
_LARGEST = 2**31 - 1


class Link(Struct, frozen=True, gc=False):
    """A way to a URL. A seed, and whatever a seed redirects to, has depth 0."""

    id: str
    url: str
    depth: int
    parent: str | None = None
    hops: int = 0
    weak: str | None = None  # why this link alone does not let it in: "nofollow" or "off_topic"
    merit: Merit = Merit()
    anchor: str | None = None


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    scope: str = "host"
    include: list[str]
    exclude: list[str]
    max_pages: int | None = None
    max_pages_per_host: int | None = None
    max_depth: int | None = None
    priority: int = 0
    topic: str | None = None
    recrawl: str | None = None

    def check(self) -> None:
        if self.scope not in SCOPES:
            raise UsageError(f"unknown scope {self.scope!r}: choose one of {', '.join(SCOPES)}")
        if self.topic is not None:
            read_topic(self.topic)
        for pattern in self.include + self.exclude:
            if not isinstance(pattern, str):
                raise UsageError(f"a regular expression must be given as text, not as {type(pattern).__name__}")
            if re.search("[\0\ud800-\udfff]", pattern):
                raise UsageError(f"bad regular expression {pattern!r}: it is not text; URLs are matched in ASCII")
            try:
                re.compile(pattern)
            except re.error as error:
                raise UsageError(f"bad regular expression {pattern!r}: {error}") from None
        for name, least in (("max_pages", 1), ("max_pages_per_host", 1), ("max_depth", 0), ("priority", -_LARGEST)):
            value = getattr(self, name)
            if value is not None and (type(value) is not int or not least <= value <= _LARGEST):
                raise UsageError(f"{name} must be a whole number from {least:,} to {_LARGEST:,}, not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Rules(BatchOptions):
    id: int
    name: str
    revision: int


_READ = text(f"SELECT {', '.join(field.name for field in fields(Rules))} FROM batches WHERE id = :batch")
_IN_SCOPE = text("""
    SELECT key FROM scopes
    WHERE batch_id = :batch AND digest = ANY(ARRAY(SELECT CAST(md5(key) AS uuid) FROM unnest(:keys) AS key))
""")


def read_rules(connection: Connection, batch_id: int) -> Rules:
    return Rules(**connection.execute(_READ, {"batch": batch_id}).one()._mapping)


def scope_keys(scope: str, url: str) -> list[str]:
    """The keys of which any one puts the URL in scope. As a seed, it brings the last of them."""
    if scope == "domain":
        return [registered_domain(host_of(url))]
    site = without_www(host_of(url))
    if scope != "prefix":
        return [site]
    path = target_of(canonical(url)).partition("?")[0]
    return [site + path[: slash.end()] for slash in re.finditer("/", path)]


def refusals(
    connection: Connection, rules: Rules, settings: Settings, links: Collection[Link], faults: Faults | None = None
) -> dict[str, Refusal]:
    """The links that the batch must not fetch, by id. The user's filters come last, and add to `faults`."""
    outside = out_of_scope(connection, rules, [link for link in links if len(link.url) <= settings.max_url_length])
    handled = wanted_by(settings, keep_alive(connection)).extensions
    judged = ((link.id, _judge(rules, settings, link, link.id in outside, handled)) for link in links)
    refused = {link_id: refusal for link_id, refusal in judged if refusal}
    if settings.url_filters:
        accepted = [link for link in links if link.parent and link.id not in refused]
        refused |= filtered(connection, rules.name, settings, accepted, {} if faults is None else faults)
    return refused


def out_of_scope(connection: Connection, rules: Rules, links: Iterable[Link]) -> set[str]:
    keys = {link.id: scope_keys(rules.scope, link.url) for link in links if link.parent and rules.scope != "any"}
    if not keys:
        return set()
    found = set(connection.scalars(_IN_SCOPE, {"batch": rules.id, "keys": list(set().union(*keys.values()))}))
    return {link_id for link_id, wanted in keys.items() if found.isdisjoint(wanted)}


def _judge(rules: Rules, settings: Settings, link: Link, outside: bool, handled: Container[str]) -> Refusal | None:
    # Depth and weak links come last: a better link can lift those, and no other.
    if outside:
        return Refusal("scope", f"outside the seeds' {rules.scope}")
    shape = refuse_shape(link.url, settings.max_url_length, handled)
    # A handler lifts "extension" later, and must not let in what only a weak link leads to.
    if shape and (link.depth > 0 or shape.reason == "too_long") and not (link.weak and shape.reason == "extension"):
        return shape
    if refusal := blocked(settings, link.url):
        return refusal
    if link.parent is None:
        return None
    if link.hops > settings.max_redirects:
        return Refusal("too_many_redirects", f"more than {settings.max_redirects} redirects")
    for pattern in rules.exclude:
        if re.search(pattern, link.url):
            return Refusal("exclude", pattern)
    if rules.include and link.depth > 0 and not any(re.search(pattern, link.url) for pattern in rules.include):
        return Refusal("include", "matches none of: " + "  ".join(rules.include))
    if link.weak == "nofollow":
        return Refusal("nofollow", "every link to it says nofollow")
    if link.weak:
        return Refusal("off_topic", f"topic_detour is {settings.topic_detour}")
    if rules.max_depth is not None and link.depth > rules.max_depth:
        return Refusal("depth", f"max_depth is {rules.max_depth}")
    return None
