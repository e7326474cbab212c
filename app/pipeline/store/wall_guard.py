"""Keeps a wall's answers from replacing documents or becoming any, and hands what it learns to the probes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.parse_results import Archived, Outlinks, PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.states import DOCUMENT_STATES, State, Work
from longline.core.stored_values import StoredPage
from longline.core.urls.keys import url_id
from longline.core.visit import WITHHELD
from longline.core.walls import Hold, Likeness, Wall, WallKind
from longline.pipeline.frontier import wall_probes
from longline.pipeline.policies.walls.holding import Holding, hold_answers
from longline.pipeline.policies.walls.likeness import BY_TEXT, are_alike, marks_of
from longline.pipeline.store.ended_visit import EndedVisit, by_host
from longline.pipeline.store.wall_answers import AnswerReader
from longline.pipeline.store.withdrawal import withdraw
from longline.state import checks, pages, walls
from longline.state.db.engine import database_time

_BEFORE_IT_WAS_SEEN = timedelta(minutes=10)


@dataclass(slots=True)
class Guarded:
    results: list[ParsedPageResult]  # a held answer is now a failure, or for a new URL a skipped page
    holdings: dict[int, Holding] = field(default_factory=dict)
    archived: dict[str, Archived] = field(default_factory=dict)  # the held answers, by URL
    believed: dict[str, bool] = field(default_factory=dict)  # for each suspect


def guard(
    connection: Connection,
    visit: EndedVisit,
    results: list[ParsedPageResult],
    before: Mapping[str, StoredPage],
    settings: Settings,
) -> Guarded:
    reader = AnswerReader(connection, results, before, {fold.id for fold in visit.proposals}, settings.storage)
    of_hosts, guarded = by_host(results), Guarded(results)
    walled = walls.walled_among(connection, of_hosts)
    for host, own in of_hosts.items():
        if host not in walled and not any(map(reader.may_suspect, own)):
            continue
        answers = reader.answers(own, host in walled)
        if host not in walled and not any(one.suspicion and one.suspicion.may_begin_a_wall for one in answers):
            continue
        walls.lock_host(connection, host)
        holds = walls.holds_of(connection, [answer.target.id for answer in answers])
        known = walls.load(connection, host, {hold.wall for hold in holds.values()})
        alone = walls.count_documents(connection, host, visit.rules.id, 2) < 2
        holding = hold_answers(answers, known, holds, alone, database_time(connection))
        walls.change_holds(connection, holding.released, holding.held)
        guarded.holdings[host] = holding
        guarded.believed |= dict.fromkeys(holding.held, False) | dict.fromkeys(holding.believed, True)
        _hold_back(guarded, holding, reader.hops, before)
    return guarded


def _hold_back(guarded: Guarded, holding: Holding, hops: Mapping[str, str], before: Mapping[str, StoredPage]) -> None:
    """The new URL at the end of a held redirect is forgotten, so that it is fetched afresh if the redirect is real."""
    withheld, left, followed = set(holding.held), [], set(hops.values())
    for result in guarded.results:
        page = result.target.id
        if hops.get(page) in withheld:
            withheld.add(page)
        if page in withheld and isinstance(result, PageResult) and result.archived:
            guarded.archived[page] = result.archived
        if page in holding.held and isinstance(result, PageResult):
            wall = holding.walls[holding.held[page].wall]
            has_copy = page in before and before[page].state in DOCUMENT_STATES
            # A new URL's redirect is followed if nothing is known of its target: it may come back with a cookie.
            if has_copy or not result.outlinks.location or wall.likeness.marks or page in followed:
                result = _held(result, wall, has_copy, page in holding.barred)
            else:
                guarded.archived.pop(page, None)
                result = replace(result, detail=wall.description)
        elif page in holding.overruled and isinstance(result, PageResult):
            result = replace(result, validators=replace(result.validators, last_modified=WITHHELD))
        if page in holding.held or page not in withheld:
            left.append(result)
    guarded.results[:] = left


def _held(result: PageResult, wall: Wall, has_copy: bool, barred: bool) -> PageResult:
    if result.state is State.FAILED and has_copy:  # its own reason is as good
        return replace(result, archived=None)
    state = State.FAILED if has_copy and not barred else State.SKIPPED
    outlinks = Outlinks() if has_copy or result.outlinks.location else result.outlinks
    held = PageResult(target=result.target, state=state, reason=Reason.WALL, detail=wall.description)
    return replace(held, status=result.status, outlinks=outlinks, robots_sitemaps=result.robots_sitemaps)


def update_walls(connection: Connection, guarded: Guarded, visit: EndedVisit, settings: Settings) -> None:
    """After the visit's URLs have left the frontier, as some go back into it."""
    for host, holding in guarded.holdings.items():
        for wall in wall_probes.settle(connection, host, holding.walls.values(), visit.rules.id):
            if wall.paths and wall.likeness.kind in BY_TEXT:
                _take_back_notices(connection, wall, settings)
    if visit.kind is Work.RECRAWL:
        _release_witnesses(connection, guarded, visit)


def _release_witnesses(connection: Connection, guarded: Guarded, visit: EndedVisit) -> None:
    """Another commit may have begun a wall meanwhile, and would wait in vain for its witnesses in this visit."""
    of_hosts = by_host(guarded.results)
    for host in sorted(walls.walled_among(connection, of_hosts.keys() - guarded.holdings.keys())):
        walls.lock_host(connection, host)
        own, answered = walls.load(connection, host).values(), {result.target.id for result in of_hosts[host]}
        for wall in own:
            wall.awaited = [page for page in wall.awaited if page not in answered]
            wall.asked = [page for page in wall.asked if page not in answered]
        wall_probes.settle(connection, host, own, visit.rules.id)


def _take_back_notices(connection: Connection, wall: Wall, settings: Settings) -> None:
    """In a first crawl, a notice or a redirect that came last in its visit was stored, as nothing was like it yet."""
    recent = walls.first_stored_since(connection, wall.host, wall.began_at - _BEFORE_IT_WAS_SEEN)
    copies = AnswerReader(connection, [], {}, (), settings.storage).copies_of(recent)
    texts = {page: Likeness(WallKind.NOTICE, marks=marks_of(copy.text)) for page, copy in copies.items() if copy.text}
    notices = {page for page, likeness in texts.items() if are_alike(likeness, wall.likeness)}
    targets = {url_id(wall.likeness.target), *notices} if wall.likeness.target else set()
    sources = {page for page, location in recent.items() if location in targets}
    if held := sources if targets else notices:
        withdraw(connection, notices | held, lambda db, ids: pages.mark_walled(db, ids, wall.description), settings)
        checks.remove(connection, notices)
        wall.size += len(held)
        walls.change_holds(connection, (), dict.fromkeys(held, Hold(wall.id)))
        walls.save(connection, [wall])
