"""Brings the files of one range of ids up to date.

Fresh rows go to a new file, and an old file is rewritten only if it has rows that they replace. So new pages cost no
rewriting, and the pages that change often gather in the small, young files.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import pyarrow
import pyarrow.compute
from sqlalchemy import Connection, text

from longline.core.settings.storage_location import StorageLocation
from longline.query.damage import Damage
from longline.query.export.columns import Row
from longline.query.export.parquet import row_groups
from longline.query.tables.manifest import FIRST_ID, IdRange, Part
from longline.query.tables.part_files import FULL_BYTES, PartFiles
from longline.query.tables.range_plan import RangeOrder, count_urls
from longline.query.tables.rows import TABLES, Table

_URLS_AT_ONCE = 500
_FEW_URLS = 200  # no file of fewer is kept beside another
_FRESH_BYTES = 4_000_000  # of rows as Python objects

_LIVE_FILES = text("SELECT name FROM warc_files WHERE name = ANY(:names) AND NOT replaced")


class _Kept(NamedTuple):
    """What is still current of an old file."""

    part: Part
    urls: int
    is_whole: bool


@dataclass(frozen=True)
class RangeUpdate:
    connection: Connection  # in the round's snapshot
    order: RangeOrder
    files: PartFiles
    storage: StorageLocation
    damage: Damage
    alive: Callable[[], None]

    def carry_out(self) -> IdRange:
        parts = {table.name: self._update(table, self.order.old.get(table.name, [])) for table in TABLES}
        return IdRange(self.order.first, count_urls(self.connection, self.order.first, self.order.end), parts)

    def _update(self, table: Table, old: list[Part]) -> list[Part]:
        is_first = self.order.first == FIRST_ID  # it always has a file, from which a reader can learn the columns
        old = [part for part in old if part.rows or is_first]
        outdated = {url_id for url_id, bits in self.order.outdated.items() if bits & table.outdated_by.value}
        if self.order.files_moved and table.file_columns:
            outdated.update(*(self._in_replaced_files(table, part) for part in old))
        if outdated or self.order.is_split:
            old = self._replace(table, old, sorted(outdated))
        return old or self.files.write((), table.columns, even_empty=is_first)

    def _replace(self, table: Table, old: list[Part], outdated: Sequence[str]) -> list[Part]:
        ids = pyarrow.array(outdated, pyarrow.string())

        def is_current(keys: Any) -> Any:
            within = pyarrow.compute.and_(
                pyarrow.compute.greater_equal(keys, self.order.first), pyarrow.compute.less(keys, self.order.end)
            )
            return pyarrow.compute.and_not(within, pyarrow.compute.is_in(keys, ids))

        def current_rows(kept: Sequence[_Kept]) -> Iterator[Any]:
            return (group.filter(is_current(group[table.key])) for one in kept for group in self.files.read(one.part))

        kept = [self._what_is_kept(table, part, is_current) for part in old]
        fresh = row_groups(self._fresh_rows(table, outdated), table.columns, _FRESH_BYTES)
        first = next(fresh, None)
        if first is None and all(one.is_whole for one in kept):
            return old
        apart, merged = _split_for_merging([one for one in kept if one.urls], 0 if first is None else len(outdated))
        parts = []
        for one in apart:
            parts += [one.part] if one.is_whole else self.files.write(current_rows([one]), table.columns)
        if first is None and len(merged) == 1 and merged[0].is_whole:
            return [*parts, merged[0].part]
        groups = chain(current_rows(merged), () if first is None else [first], fresh)
        return parts + self.files.write(groups, table.columns)

    def _fresh_rows(self, table: Table, ids: Sequence[str]) -> Iterator[Row]:
        for start in range(0, len(ids), _URLS_AT_ONCE):
            self.alive()
            yield from table.rows(self.connection, ids[start : start + _URLS_AT_ONCE], self.storage, self.damage)

    def _what_is_kept(self, table: Table, part: Part, is_current: Callable[[Any], Any]) -> _Kept:
        chunks = (chunk.dictionary for group in self.files.read(part, [table.key]) for chunk in group[0].chunks)
        keys = pyarrow.chunked_array(list(chunks), pyarrow.string()).unique()
        urls = len(keys.filter(is_current(keys)))
        return _Kept(part, urls, urls == len(keys))

    def _in_replaced_files(self, table: Table, part: Part) -> set[str]:
        """The URLs with a row that names a WARC file which has since been rewritten."""
        found: set[str] = set()
        for group in self.files.read(part, [table.key, *table.file_columns]):
            for column in table.file_columns:
                names = group[column].unique().to_pylist()
                if gone := set(names).difference(self.connection.scalars(_LIVE_FILES, {"names": names})):
                    is_gone = pyarrow.compute.is_in(group[column], pyarrow.array(gone))
                    found.update(group[table.key].filter(is_gone).to_pylist())
        return {url_id for url_id in found if self.order.first <= url_id < self.order.end}


def _split_for_merging(kept: Sequence[_Kept], fresh_urls: int) -> tuple[list[_Kept], list[_Kept]]:
    """The files that stay apart, and those that join the fresh rows.

    One stays apart if it is half full, or has over twice the URLs of all that are smaller. So a range has few files
    beyond its full ones, and a row is copied a logarithmic number of times.
    """
    full = [one for one in kept if one.part.size >= FULL_BYTES // 2]
    others = sorted((one for one in kept if one not in full), key=lambda one: -one.urls)
    rest = fresh_urls + sum(one.urls for one in others)
    for place, one in enumerate(others):
        rest -= one.urls
        if one.urls <= max(2 * rest, _FEW_URLS):
            return full + others[:place], others[place:]
    return full + others, []
