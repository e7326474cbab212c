"""For a batch that archives: what a visit's pages need, once their own rows are written."""

from collections.abc import Container, Iterator, Sequence
from datetime import UTC, datetime

from sqlalchemy import Connection

from longline.core.batch import BatchRules, FoundLink
from longline.core.fetch_results import AlreadyFetched, Deferred, NotModified, NotRequested
from longline.core.parse_results import PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.requisites import Needs, Role, batch_as_user, joined
from longline.core.settings.model import Settings
from longline.core.urls.refusals import extension_of, refuse_shape
from longline.pipeline.frontier.link_refusals import out_of_scope
from longline.pipeline.frontier.requisite_admission import Needy, checked_since, note_needs, queue_due, robots_of
from longline.pipeline.policies.link_rules import judge_link
from longline.pipeline.store.page_rows import WrittenPages
from longline.state import pages, requisite_uses
from longline.state.host_queues import HostQueue
from longline.state.requisite_uses import User


def admit_requisites(connection: Connection, written: WrittenPages, settings: Settings) -> set[HostQueue]:
    rules, results = written.visit.rules, [one for one in written.results if not isinstance(one, Deferred)]
    read = [one for one in results if isinstance(one, PageResult) and one.target.id in written.versioned]
    not_html = pages.not_html_among(connection, {link for page in read for link in page.outlinks.links})
    found = [*(_of_page(connection, rules, settings, page, not_html) for page in read)]
    found += _of_the_rest(connection, rules.id, results)
    since = checked_since(connection, rules.id, settings)
    note_needs(connection, found, settings, since)

    users = [User(one.target.id, 0, isinstance(one, PageResult | NotModified) or one.target.recrawl) for one in results]
    users += [User(one.id, 0, False) for one in found if not one.whole]
    left = requisite_uses.left_to_pages(connection, [one.target.id for one in results], settings.max_requisites)
    return queue_due(connection, rules, settings, users + [User(key, 1, False) for key in left], since)


def _of_page(
    connection: Connection, rules: BatchRules, settings: Settings, page: PageResult, not_html: Container[str]
) -> Needy:
    target = page.target
    if page.archived is None:
        return Needy(target.id, {}, datetime.now(UTC), target.id)
    files = _linked_files(connection, rules, settings, page, not_html)
    return Needy(target.id, joined(robots_of(target.url), page.requisites, files), page.archived.capture.at, target.id)


def _linked_files(
    connection: Connection, rules: BatchRules, settings: Settings, page: PageResult, not_html: Container[str]
) -> Needs:
    """Those that the batch would fetch if a handler took them."""
    depth = page.target.depth + (page.outlinks.location is None)
    offered = page.outlinks.links | ({"": page.outlinks.location} if page.outlinks.location else {})
    links = [
        FoundLink(key, url, depth, page.target.id)
        for key, url in offered.items()
        if key in not_html or ((shape := refuse_shape(url, len(url))) and shape.reason is Reason.EXTENSION)
    ]
    outside = out_of_scope(connection, rules, links)
    return {
        link.url: Role.FILE
        for link in links
        if not judge_link(rules, settings, link, link.id in outside, [extension_of(link.url)])
    }


def _of_the_rest(connection: Connection, batch: int, results: Sequence[ParsedPageResult]) -> Iterator[Needy]:
    """A link that has turned out to be a file, and the robots.txt that has kept a page out."""
    now, files = datetime.now(UTC), [one.target for one in results if _is_file(one)]
    parents = pages.originals_of(connection, [one.parent for one in files if one.parent]) if files else {}
    for file in files:
        user = file.parent if file.parent and file.parent in parents else file.id
        yield Needy(user, {file.url: Role.FILE}, now, user, whole=False)
    for one in results:
        if isinstance(one, NotRequested) and one.reason is Reason.ROBOTS:
            yield Needy(batch_as_user(batch), robots_of(one.target.url), now, None, whole=False)


def _is_file(result: ParsedPageResult) -> bool:
    if isinstance(result, AlreadyFetched):
        return bool(result.target.previous and result.target.previous.dropped_type)
    if not isinstance(result, PageResult):
        return False
    capture = result.archived and result.archived.capture
    # A handler gets only as much of it as a page may have.
    return result.reason is Reason.NOT_HTML or bool(capture and capture.cut and capture.media_type)
