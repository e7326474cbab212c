"""Gathers what the wall policy must know of a visit's answers: old texts, and where redirects end."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection

from longline.core.errors import LonglineError
from longline.core.fetch_results import Deferred, NotModified
from longline.core.parse_results import PageResult, ParsedPageResult
from longline.core.reasons import Reason
from longline.core.settings.storage_location import StorageLocation
from longline.core.states import DOCUMENT_STATES, Rendering, State
from longline.core.stored_values import StoredPage
from longline.core.urls.keys import url_id
from longline.core.walls import Gist, WallKind
from longline.pipeline.policies.replacement import is_unchanged, kept_copy
from longline.pipeline.policies.walls.answers import (
    PERMANENT,
    Answer,
    Copy,
    Landing,
    suspect_change,
    suspect_first,
    suspect_move,
)
from longline.state import current_versions, page_links, walls
from longline.state.warc.record_format import block_of
from longline.state.warc.record_reader import read_block

_LONG_TEXT = 2000  # bytes of its record, in gzip: some 3,000 characters


class AnswerReader:
    """For the results of one visit, in the order of their requests."""

    def __init__(
        self,
        connection: Connection,
        results: Sequence[ParsedPageResult],
        before: Mapping[str, StoredPage],
        copies: Collection[str],
        storage: StorageLocation,
    ) -> None:
        self._connection, self._storage = connection, storage
        self._results = {result.target.id: result for result in results}
        self._documents = {page: old for page, old in before.items() if old.state in DOCUMENT_STATES}
        self._copies = copies
        self._gists: dict[str, Gist | None] = {}  # a cached method would keep the results alive in a cycle
        # The new URLs that only a redirect in this visit led to. They are a part of its answer.
        self.hops = {
            page: parent
            for page, one in self._results.items()
            if page not in before and (parent := one.target.parent) and self._location_of(parent) == page
        }

    def may_suspect(self, result: ParsedPageResult) -> bool:
        """False for nearly every page, and quick."""
        if not isinstance(result, PageResult):
            return False
        if old := self._documents.get(result.target.id):
            return not is_unchanged(result, old)
        return result.gist is not None or result.state is State.REDIRECTED

    def answers(self, results: Sequence[ParsedPageResult], walled: bool) -> list[Answer]:
        """With a wall about, any new page may be like it."""
        own = [result for result in results if result.target.id not in self.hops]
        changed = [one for one in own if isinstance(one, PageResult) and self.may_suspect(one)]
        changed = [one for one in changed if one.target.id in self._documents]
        titles = Counter(one.extracted.title for one in changed if one.extracted)
        doubted = [one.target.id for one in changed if walled or not self._is_plainly_itself(one, titles)]
        copies = self.copies_of(doubted)
        return [replace(self._answer(one, copies.get(one.target.id), walled), at=_time_of(one)) for one in own]

    def copies_of(self, ids: Collection[str]) -> dict[str, Copy]:
        if not ids:
            return {}
        links, copies = page_links.links_of(self._connection, ids), {}
        for page, version in current_versions.load(self._connection, ids).items():
            try:
                text = read_block(self._storage, version.places["text"]).decode()
            except (LonglineError, KeyError):  # damaged, or in the folder of another machine
                text = None
            count = len(links[page].links) + len(links[page].nofollow)
            copies[page] = Copy(version.description["title"], text, count, version.media_type, version.recipe)
        return copies

    def _is_plainly_itself(self, new: PageResult, titles: Counter[str | None]) -> bool:
        """A long page under its own old title. This spares reading the old text of most pages that change."""
        old, page = self._documents[new.target.id], new.target.id
        if new.extracted is None or len(new.extracted.text_record.data) < _LONG_TEXT or page in self._copies:
            return False
        return new.extracted.title == old.title and titles[old.title] == 1 and self._keeps_links(new, old)

    @staticmethod
    def _keeps_links(new: PageResult, old: StoredPage) -> bool:
        return 32 * (len(new.outlinks.links) + 1) >= old.link_bytes

    def _answer(self, result: ParsedPageResult, copy: Copy | None, walled: bool) -> Answer:
        target, old = result.target, self._documents.get(result.target.id)
        replaces = old and (old.text_hash or old.content_hash or b"").hex()
        if not isinstance(result, PageResult):
            sound = isinstance(result, NotModified) and old is not None
            return Answer(target, sound=sound, replaces=replaces, failed=not sound)
        failed = result.state is State.FAILED and result.status not in (404, 410)
        if old is None:
            suspicion = None
            if walled or self.may_suspect(result):
                suspicion = suspect_first(result, self._gist(result), self._landing(result))
            return Answer(target, suspicion, sound=result.state is State.STORED, failed=failed and not suspicion)
        trouble = kept_copy(result, old) is not None
        if copy is None or (trouble and result.reason is Reason.NOT_HTML):
            suspicion = None
        elif landing := self._landing(result):
            suspicion = suspect_move(result, landing, copy)
        else:
            suspicion = suspect_change(result, self._gist(result), copy, target.id in self._copies)
        sound = not (suspicion or trouble)
        return Answer(target, suspicion, sound, replaces, failed=not (suspicion or sound))

    def _location_of(self, page: str) -> str | None:
        result = self._results.get(page)
        location = result.outlinks.location if isinstance(result, PageResult) else None
        return location and url_id(location)

    def _landing(self, source: PageResult) -> Landing | None:
        last: ParsedPageResult | None = source
        url, passed = None, set()
        while isinstance(last, PageResult) and last.outlinks.location and last.target.id not in passed:
            passed.add(last.target.id)
            url = last.outlinks.location
            last = self._results.get(url_id(url))
        if url is None:
            return None
        if isinstance(last, Deferred):
            return Landing(url, failed=True)
        if isinstance(last, PageResult):
            return Landing(url, self._gist(last), failed=last.state is State.FAILED and last.status != 404)
        matters = source.target.id in self._documents or source.status not in PERMANENT
        return Landing(url, self._stored_gist(url_id(url)) if matters else None)

    def _stored_gist(self, page: str) -> Gist | None:
        if page not in self._gists:
            self._gists[page] = self._read_stored_gist(page)
        return self._gists[page]

    def _read_stored_gist(self, page: str) -> Gist | None:
        if (kind := walls.kind_holding(self._connection, page)) in (WallKind.LOGIN, WallKind.CHALLENGE):
            return Gist(None, "", kind)
        copy = self.copies_of([page]).get(page) if kind is None else None
        return Gist(copy.title, copy.text) if copy and copy.text is not None else None

    def _gist(self, result: PageResult) -> Gist | None:
        read = result.extracted
        if read and read.rendering is Rendering.SHELL and result.target.id not in self._documents:
            return result.gist if result.gist and result.gist.sign else None  # shells are all alike
        if result.gist or read is None:
            return result.gist
        return Gist(read.title, block_of(read.text_record.data).decode())


def _time_of(result: ParsedPageResult) -> datetime | None:
    if isinstance(result, PageResult) and result.archived:
        return result.archived.capture.at
    return result.capture.at if isinstance(result, NotModified) and result.capture else None
