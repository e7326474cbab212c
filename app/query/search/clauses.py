"""What an engine is asked: a tree of clauses over the tokens of an `Entry`. An engine adds no analysis of its own."""

from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Words:
    """A token, or tokens in a row.

    It scores `weight` times BM25's term for the frequency, tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * length / average)).
    There is no IDF: the weight has it already, and it is the same for all fields and forms of a word.
    """

    field: str
    words: tuple[str, ...]
    weight: float = 1.0


@dataclass(frozen=True)
class Prefix:
    """Tokens in a row, of which the last may go on. It stands only where its score does not count."""

    field: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Near:
    """Any token within so many edits, a swap of neighbours being one. It stands only where its score does not count."""

    field: str
    word: str
    edits: int


@dataclass(frozen=True)
class Labelled:
    """Any of these labels, so that none matches nothing. It stands only where its score does not count."""

    labels: tuple[str, ...]


@dataclass(frozen=True)
class Among:
    """These pages, which may be very many. It stands only where its score does not count."""

    pages: tuple[str, ...]


@dataclass(frozen=True)
class Between:
    """The pages with these ids or between them. It stands only where its score does not count."""

    first: str
    last: str


@dataclass(frozen=True)
class Fixed:
    """Matches as its clause does, with this score."""

    clause: "Clause"
    score: float


@dataclass(frozen=True)
class AnyOf:
    """Scores the sum of the clauses that match. With no clauses it matches nothing."""

    clauses: tuple["Clause", ...]


@dataclass(frozen=True)
class AllOf:
    """Scores the sum of `required` and of the `optional` that match. It has a required clause or a filter."""

    required: tuple["Clause", ...] = ()
    optional: tuple["Clause", ...] = ()
    filters: tuple["Clause", ...] = ()
    barred: tuple["Clause", ...] = ()


Clause: TypeAlias = Words | Prefix | Near | Labelled | Among | Between | Fixed | AnyOf | AllOf
