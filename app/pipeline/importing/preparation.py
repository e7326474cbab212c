"""Makes a wave of the spool ready to parse, less what the corpus has already."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Connection, Engine

from longline.content.archives.entry import TICK, Entry, Kind, end_of
from longline.content.archives.records import DamagedRecord
from longline.core.fetch_results import NotModified, Redirected
from longline.core.plain_text import one_line
from longline.core.requisites import requisite_id
from longline.core.settings.batch_settings import BatchSettings, read_as
from longline.core.settings.model import Settings
from longline.core.states import Rendering
from longline.core.urls.keys import url_id
from longline.core.visit import PreviousFetch, VisitUrl
from longline.pipeline.importing.archived_http import Unreadable
from longline.pipeline.importing.judging import FileCapture, PageCapture, judge
from longline.pipeline.importing.originals import whole_response
from longline.pipeline.importing.tally import LeftOut, Taken
from longline.state import purges, timelines, versions
from longline.state.import_spool import Spool
from longline.state.timelines import Answer, Present

DEPTH = 1  # a seed, at 0, would have its host's sitemap read

Prepared = PageCapture | FileCapture | Taken | LeftOut | DamagedRecord


def prepare(
    wave: Sequence[Entry], spool: Spool, engine: Engine, settings: Settings, *, last: bool
) -> Iterator[tuple[Entry, Prepared]]:
    """One at a time, as a body may be large once it is decoded.

    It stops before a page's second capture, which must be weighed against the first once that is stored.
    """
    first = {entry.id: entry for entry in reversed(wave)}
    with engine.connect() as connection:
        present = timelines.present_of(connection, first)
        neighbours = neighbours_of(connection, first.values())
        purged = purges.barred_among(connection, first)

    @cache
    def settings_of(reader: BatchSettings | None) -> Settings:
        """A browser would send requests. Traps are for a crawl to find."""
        return replace(read_as(settings, reader), render="never", render_hosts={}, detect_traps=False)

    def prepared(entry: Entry, page: Present | None, near: list[Answer]) -> Prepared:
        if entry.id in purged:
            return LeftOut.PURGED
        if not spool.answers_get(entry):
            return LeftOut.NOT_GET
        if not entry.role and any(
            (entry.is_ours and one.at == entry.at) or one.record == entry.held_id for one in near
        ):
            return Taken.KNOWN
        whole: tuple[bytes, str | None] | None = spool.block_of(entry), entry.cut
        if entry.kind is Kind.REVISIT:
            whole = whole_response(entry, spool, engine, settings.storage, last=last)
        if whole is None:
            return LeftOut.NO_ORIGINAL
        at, dom = _free_moment(entry.at, near), spool.dom_of(entry) if entry.is_ours else None
        previous = page and _previous(page, at, keeps_dom=dom is None and not entry.follows)
        own = settings_of(page.reader if page and page.is_document else None)
        judged = judge(entry, *whole, VisitUrl(entry.id, entry.url, DEPTH, previous=previous), at, own)
        if isinstance(judged, FileCapture) and judged.status == 304:
            with engine.connect() as connection:
                if versions.at(connection, requisite_id(entry.url), entry.at) is None:
                    return LeftOut.NOTHING_TO_CONFIRM
        if not isinstance(judged, PageCapture):
            return judged
        if any(_is_same(judged, one) for one in near):
            return Taken.KNOWN
        judged.neighbours = near
        if dom:
            judged.dom, judged.size = dom[: own.max_page_bytes].decode(errors="replace"), judged.size + len(dom)
        if page and (later := spool.next_304(entry)) and later.is_ours and later.refers_to.at == page.version_at:
            judged.confirmed_at = None if isinstance(judged.result, NotModified) else later.at
        return judged

    files = set[str]()
    for entry in wave:
        is_repeat = first[entry.id] is not entry
        if is_repeat and (entry.id not in files or entry.id in present):
            return
        try:
            one = prepared(entry, present.get(entry.id), neighbours.get(entry.id, []))
        except Unreadable as error:
            one = entry.place.damaged(f"its block cannot be read: {error} ({one_line(entry.url, 200)})")
        if isinstance(one, FileCapture):
            files.add(entry.id)
        elif is_repeat:
            return
        yield entry, one


def neighbours_of(connection: Connection, entries: Iterable[Entry]) -> dict[str, list[Answer]]:
    return timelines.answers_within(connection, {entry.id: (entry.at, end_of(entry.at)) for entry in entries})


def _free_moment(at: datetime, near: Sequence[Answer]) -> datetime:
    for answer in near:
        at += TICK * (answer.at == at)
    return at


def _is_same(new: PageCapture, old: Answer) -> bool:
    """Of two answers in one moment. The hash of a page that was rendered is not that of its body."""
    if isinstance(new.result, NotModified):
        return old.confirms
    if isinstance(new.result, Redirected) and new.result.location:
        return (new.status, url_id(new.result.location)) == (old.status, old.location)
    has_own_hash = old.content_hash and old.rendering in (None, Rendering.SHELL)
    return new.status == old.status and (new.content_hash == old.content_hash or not has_own_hash)


def _previous(page: Present, at: datetime, *, keeps_dom: bool) -> PreviousFetch:
    """With `keeps_dom`, a bare shell does not replace a copy that was rendered."""
    is_later = page.known_at is None or at > page.known_at
    return PreviousFetch(
        age=(at - page.checked_at).total_seconds(),
        is_document=page.is_document,
        digest=page.text_hash,
        history=page.history or [],
        rendering=Rendering(page.rendering) if page.rendering and keeps_dom and is_later else None,
        content_hash=page.content_hash,
        recipe=page.recipe,
        read_by=page.read_by,
    )
