"""Finds the links to follow for each page of a visit, be they fresh or stored."""

from collections.abc import Container, Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.fetch_results import AlreadyFetched, NotRequested
from longline.core.parse_results import LinkSource, Outlinks, PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import origin_of, target_of
from longline.state import page_links, urls


def link_sources(connection: Connection, results: Sequence[ParsedPageResult], kept: Container[str]) -> list[LinkSource]:
    """A page that was fetched before, or `kept`, has its stored links. A mirror's page has those of its original."""
    originals = {
        one.target.id: one.subject
        for one in results
        if isinstance(one, NotRequested) and one.reason is Reason.MIRROR and one.subject
    }
    wanted = {
        one.target.id: one.target.id for one in results if isinstance(one, AlreadyFetched) or one.target.id in kept
    }
    wanted |= {page: url_id(original) for page, original in originals.items()}
    stored = page_links.links_of(connection, wanted.values()) if wanted else {}
    ids = {link for page in stored.values() for link in (page.location, *page.links, *page.nofollow) if link}
    known = urls.by_id(connection, ids) if ids else {}

    def outlinks_of(result: ParsedPageResult) -> Outlinks:
        fresh = result.outlinks if isinstance(result, PageResult) else Outlinks()
        if isinstance(result, AlreadyFetched):
            fresh = Outlinks(anchors=result.anchors, topic_score=result.topic_score)
        if (page := stored.get(wanted.get(result.target.id, ""))) is None:
            return fresh
        links = {link: known[link] for link in page.links if link in known}
        if original := originals.get(result.target.id):
            mirror = origin_of(result.target.url)
            turned = (mirror + target_of(url) for url in links.values() if origin_of(url) == origin_of(original))
            return Outlinks({url_id(url): url for url in turned})
        nofollow = {link: known[link] for link in page.nofollow if link in known}
        return replace(fresh, links=links, nofollow=nofollow, location=known.get(page.location or ""))

    return [LinkSource(result.target, outlinks_of(result)) for result in results]
