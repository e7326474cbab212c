"""What search needs of an engine. Words, ranking, the change feed and snippets are the same for all, and not its job.

A page is named by its `url_id`, 32 hex digits. Whatever goes wrong in an engine is raised as a `LonglineError`.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from longline.core.errors import LonglineError
from longline.query.search.clauses import Clause

FORMAT = 3  # of words, forms and fields; an index of another format is built again

ZONES = TITLE, HEADINGS, TEXT = "title", "headings", "text"  # fields with positions, for phrases
FORMS = {zone: f"{zone}_forms" for zone in ZONES}  # fields of the stems and parts of a zone's words, with counts only
LABELS = "labels"


class Unwritable(LonglineError):
    """The index cannot be changed now, though it may be searched. The message can follow "as"."""


class Busy(Unwritable):
    """`scrub` goes on in the background. Nothing may be written until, asked again, it has finished."""


class Entry(NamedTuple):
    page: str
    fields: Mapping[str, str]  # of ZONES and FORMS: tokens of at most 64 characters, parted by spaces
    labels: Sequence[str]
    group: str  # the first of the pages that it is similar to, or else itself
    weight: float  # for its links, from 1 to 1.5; it multiplies the page's score


class Match(NamedTuple):
    page: str
    group: str  # equal for entries of one group, and need not be the whole id
    score: float


class Span(NamedTuple):
    """The pages with these ids or between them."""

    first: str
    last: str


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """How far an index has come. An engine only keeps it, as JSON."""

    format: int = FORMAT
    position: int = 0  # in the change feed
    witness: str | None = None  # the page that changed at that position, by which a restored database is noticed
    cleared: int = 0  # the last of `search_erasures` whose pages no longer match
    erased: int = 0  # and the last whose words have left the files
    swept: int = 0  # deletes that expired up to this position are no loss to it
    audited: str = ""  # the ranking with which its latest audit began
    audit_at: str | None = None  # where `scan` goes on, while an audit is under way
    retried_at: float = 0  # when beat last tried its unread pages


class Index(Protocol):
    """One index, opened for one search or one step of indexing. A step does all its reading before it writes."""

    cursor: Cursor

    def write(self, entry: Entry) -> None:
        """In place of the page's entry, if it has one. It may wait in a buffer until `commit`."""

    def delete(self, page: str) -> None:
        """It need not be there."""

    def commit(self, cursor: Cursor) -> None:
        """Makes all writes and deletes lasting and visible, and only then keeps the cursor. It ends a step."""

    def close(self) -> None:
        """What was not committed may be kept or lost: it will be written again."""

    def size(self) -> int:
        """The number of entries. Like `frequencies` it may count dead ones."""

    def frequencies(self, tokens: Sequence[tuple[str, str]]) -> list[int]:
        """For each field and token, how many entries have it. The field may be LABELS."""

    def search(self, clause: Clause, expected: int) -> tuple[int, Iterator[Match]]:
        """The exact number of matches, and all of them, best first, with ties in the same order each time.

        A score is the clause's times the entry's weight. The caller will probably take no more than `expected`.
        """

    def scan(self, after: str) -> tuple[dict[str, float], str | None]:
        """Some thousands of pages with their weights, and the `after` of the next, or None. "" is the start."""

    def scrub(self, spans: Sequence[Span]) -> Sequence[str]:
        """Takes the dead entries of these pages out of the files, or names live pages that are in the way of that.

        Those are written again, and then it is asked again, until it names none.
        """

    def worn(self) -> Sequence[str]:
        """Some live pages that would free the room of dead entries by being written again. It must be quick."""


class SearchEngine(Protocol):
    """Keeps a corpus's current index, and during a rebuild the pending one. Making it costs nothing."""

    def obstacle(self) -> str | None:
        """Why this process may not change the index, as words that follow "as"; None if it may."""

    def turn(self, wait: bool = True) -> AbstractContextManager[bool]:
        """The sole right to change either index, among all processes. False if it is taken and `wait` is not set."""

    def exists(self) -> bool:
        """Whether there is any index, even one that is pending, or unfit to open."""

    def open(self, pending: bool = False) -> Index | None:
        """As of its last commit. None if there is none, or none that this version of the engine can read."""

    def begin(self, cursor: Cursor) -> None:
        """In a turn: makes an empty pending index, in place of any other."""

    def switch(self) -> None:
        """In a turn: the pending index becomes the current one, with no gap for searches, and the old one is erased."""
