"""One Tantivy index, with its cursor in a file beside it."""

import json
import math
import os
import tempfile
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import wraps
from itertools import accumulate, compress
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import msgspec
import tantivy
from tantivy import DocAddress, Order, Query
from tantivy.tantivy import __version__

from longline.core.errors import LonglineError, UsageError
from longline.query.search.clauses import Clause
from longline.query.search.engine import FORMAT, LABELS, TEXT, Cursor, Entry, Match, Span
from longline.query.search.tantivy_queries import (
    BULK,
    GROUP,
    HIGH,
    LOW,
    PAGE,
    SCHEMA,
    WEIGHT,
    Translator,
    among,
    in_column,
)

P = ParamSpec("P")
T = TypeVar("T")

_CURSOR = "cursor.json"
_FILE_FORMAT = __version__.rpartition(" ")[2]  # of "tantivy v0.27.0, index_format v7"
_HEAP = 128_000_000  # bytes; when they are full, a segment is written
_SCANNED = 2000
_AT_ONCE = 20_000
_WORN_SHARE = 0.25
_WORN_SECONDS = 30 * 86_400


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Damaged files can make Rust panic, and the class of that cannot be imported.
        if (
            not isinstance(error, OSError | ValueError | msgspec.MsgspecError)
            and type(error).__name__ != "PanicException"
        ):
            raise
        if "max expansions" in str(error):
            raise UsageError("too many words begin with what stands before a *: give more letters") from None
        advice = "if it is damaged, run `longline search --rebuild`"
        raise LonglineError(f"cannot use the search index in {path}: {error}; {advice}") from None


def _explaining(method: Callable[Concatenate["TantivyIndex", P], T]) -> Callable[Concatenate["TantivyIndex", P], T]:
    @wraps(method)
    def explained(index: "TantivyIndex", /, *arguments: P.args, **options: P.kwargs) -> T:
        try:
            return method(index, *arguments, **options)
        except BaseException:
            with _explained(index.path):  # entered only now, as that takes as long as some methods do
                raise

    return explained


def create_index(path: Path, cursor: Cursor) -> None:
    with _explained(path):
        path.mkdir()
        tantivy.Index(SCHEMA, str(path), sort_by_field=BULK)
        _keep_cursor(path, cursor)


def open_index(path: Path, writable: bool = True) -> "TantivyIndex | None":
    with _explained(path):
        try:
            kept = msgspec.json.decode((path / _CURSOR).read_bytes(), type=dict[str, Any])
        except FileNotFoundError:
            return None
        if (kept.pop("files", None), kept.get("format")) != (_FILE_FORMAT, FORMAT):
            return None
        # A commit by another process may come between reading the list of segments and opening them.
        while True:
            listed = (path / "meta.json").read_bytes()
            try:
                index = _open(path) if writable else _open_by_links(path, listed)
            except ValueError:
                if (path / "meta.json").read_bytes() == listed:
                    raise
            else:
                if (path / "meta.json").read_bytes() == listed:
                    return TantivyIndex(path, index, json.loads(listed)["segments"], msgspec.convert(kept, Cursor))


def _open(path: Path) -> tantivy.Index:
    index = tantivy.Index.open(str(path))
    index.config_reader("manual")
    return index


def _open_by_links(path: Path, listed: bytes) -> tantivy.Index:
    """Even to read, Tantivy takes a lock in the index's folder. Once open, it has mapped all that it needs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "meta.json").write_bytes(listed)
        for file in path.glob("?" * 32 + ".*"):
            Path(folder, file.name).symlink_to(file)
        return _open(Path(folder))


def _keep_cursor(path: Path, cursor: Cursor) -> None:
    with (path / f"{_CURSOR}.new").open("w") as file:
        json.dump(asdict(cursor) | {"files": _FILE_FORMAT}, file)
        file.flush()
        os.fsync(file.fileno())
    os.replace(file.name, path / _CURSOR)


def _test_for(spans: Sequence[Span]) -> Callable[[str], bool]:
    """Whether a page is in any of them. They may be many, and may overlap."""
    ordered = sorted(spans)
    firsts, reach = [span.first for span in ordered], ["", *accumulate((span.last for span in ordered), max)]
    return lambda page: page <= reach[bisect_right(firsts, page)]


class TantivyIndex:
    def __init__(self, path: Path, index: tantivy.Index, segments: list[dict[str, Any]], cursor: Cursor) -> None:
        self.path, self.cursor = path, cursor
        self._searcher = index.searcher()
        self._segments = segments  # as meta.json lists them, which is the order of their numbers in an address
        self._translator = Translator(self._searcher, self.size())
        self._writer: tantivy.IndexWriter | None = None

    @_explaining
    def write(self, entry: Entry) -> None:
        document = tantivy.Document()
        document.add_bytes(PAGE, bytes.fromhex(entry.page))
        for field, tokens in entry.fields.items():
            if tokens:
                document.add_text(field, tokens)
        for label in entry.labels:
            document.add_text(LABELS, label)
        document.add_unsigned(HIGH, int(entry.page[:16], 16))
        document.add_unsigned(LOW, int(entry.page[16:], 16))
        if entry.group != entry.page:
            document.add_unsigned(GROUP, int(entry.group[16:], 16))
        document.add_unsigned(BULK, len(entry.fields.get(TEXT, "")).bit_length())
        # `weight_by_field` multiplies by log2(2 + value). Round values take few bits.
        document.add_float(WEIGHT, round((2**entry.weight - 2) * 4096) / 4096)
        self.delete(entry.page)
        self._writing().add_document(document)

    @_explaining
    def delete(self, page: str) -> None:
        self._writing().delete_documents_by_query(Query.term_query(SCHEMA, PAGE, bytes.fromhex(page), "basic"))

    @_explaining
    def commit(self, cursor: Cursor) -> None:
        if self._writer:
            self._writer.commit()
        _keep_cursor(self.path, cursor)
        if writer := self._writer:
            self._writer = None
            writer.wait_merging_threads()

    def close(self) -> None:
        if writer := self._writer:
            self._writer = None
            with suppress(ValueError):  # the error that brought us here says more
                writer.rollback()
                writer.wait_merging_threads()  # none of its threads may outlast the turn

    def size(self) -> int:
        return sum(segment["max_doc"] for segment in self._segments)

    @_explaining
    def frequencies(self, tokens: Sequence[tuple[str, str]]) -> list[int]:
        return [self._searcher.doc_freq(field, token) for field, token in tokens]

    @_explaining
    def search(self, clause: Clause, expected: int) -> tuple[int, Iterator[Match]]:
        query, limit = self._translator.query(clause), max(min(expected, self.size()), 1)
        found = self._searcher.search(query, limit, weight_by_field=WEIGHT)
        count: int = cast(Any, found).count
        return count, self._matches(query, found.hits, count)

    @_explaining
    def scan(self, after: str) -> tuple[dict[str, float], str | None]:
        rest = in_column(LOW, int(after or "0"))
        hits = self._searcher.search(rest, _SCANNED + 1, count=False, order_by_field=LOW, order=Order.Asc).hits
        places = [place for _, place in hits[:_SCANNED]]
        weights = (math.log2(2 + value) for value in self._column(WEIGHT, places))
        return dict(zip(self._pages(places), weights, strict=True)), str(hits[-1][0]) if hits[_SCANNED:] else None

    @_explaining
    def scrub(self, spans: Sequence[Span]) -> Sequence[str]:
        """The binding cannot ask for a merge. But a segment goes with its last live entry."""
        within = _test_for(spans)
        for number, segment in enumerate(self._segments):
            if segment["deletes"]:
                for places in self._places_in(number):
                    suspects = list(compress(places, map(within, self._pages(places))))
                    if len(self._live(suspects)) < len(suspects):
                        return self._some_live_in(number)
        self._writing().garbage_collect_files()  # also what a killed writer left
        return []

    @_explaining
    def worn(self) -> Sequence[str]:
        for number, segment in enumerate(self._segments):
            if dead := segment["deletes"] and segment["deletes"]["num_deleted_docs"]:
                with suppress(FileNotFoundError):  # another process has merged it
                    written = (self.path / f"{segment['segment_id'].replace('-', '')}.idx").stat().st_mtime
                    if dead >= _WORN_SHARE * segment["max_doc"] or time.time() - written > _WORN_SECONDS:
                        return self._some_live_in(number)[:_SCANNED]
        return []

    def _writing(self) -> tantivy.IndexWriter:
        if self._writer is None:
            self._writer = _open(self.path).writer(_HEAP, 1)
        return self._writer

    def _matches(self, query: Query, hits: list[tuple[Any, DocAddress]], count: int) -> Iterator[Match]:
        done = 0
        with _explained(self.path):
            while hits:
                for start in range(0, len(hits), _SCANNED):
                    scores, places = zip(*hits[start : start + _SCANNED], strict=True)
                    groups = self._column(GROUP, places)
                    for page, group, score in zip(self._pages(places), groups, scores, strict=True):
                        yield Match(page, page[16:] if group is None else f"{group:016x}", score)
                if (done := done + len(hits)) >= count:
                    return
                limit = min(max(done * 4, _SCANNED), count - done)
                hits = self._searcher.search(query, limit, count=False, offset=done, weight_by_field=WEIGHT).hits

    def _places_in(self, segment: int) -> Iterator[list[DocAddress]]:
        """Of its live and dead entries, whose columns can both be read."""
        size = self._segments[segment]["max_doc"]
        for start in range(0, size, _AT_ONCE):
            yield [DocAddress(segment, number) for number in range(start, min(start + _AT_ONCE, size))]

    def _some_live_in(self, segment: int) -> list[str]:
        return next(filter(None, map(self._live, self._places_in(segment))), [])

    def _live(self, places: list[DocAddress]) -> list[str]:
        """The pages of those of these entries that are live."""
        if not places:
            return []
        wanted = {(place.segment_ord, place.doc) for place in places}
        hits = self._searcher.search(among(self._pages(places)), len(places)).hits
        return self._pages([place for _, place in hits if (place.segment_ord, place.doc) in wanted])

    def _pages(self, places: Sequence[DocAddress]) -> list[str]:
        halves = zip(self._column(HIGH, places), self._column(LOW, places), strict=True)
        return [f"{high:016x}{low:016x}" for high, low in halves]

    def _column(self, name: str, places: Sequence[DocAddress]) -> list[Any]:
        return self._searcher.fast_field_values(name, list(places))
