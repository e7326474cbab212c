"""What the report's queries share. PostgreSQL does all the counting and sorting, so only what is shown is held."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, text

from longline.query.document_filters import AMONG_BATCHES

T = TypeVar("T")


@dataclass(frozen=True)
class Top(Generic[T]):
    """The head of a list, and the length of the whole."""

    items: list[T]
    total: int

    @property
    def left_out(self) -> int:
        return self.total - len(self.items)


@dataclass(frozen=True)
class ReportQueries:
    """One snapshot of some batches, or of the whole corpus."""

    connection: Connection
    batches: list[int] | None
    limit: int  # the most rows of a list

    def rows(self, query: str, **parameters: Any) -> Sequence[Any]:
        return self.connection.execute(text(query), {"batches": self.batches, "limit": self.limit} | parameters).all()

    def reached(self, url_id: str) -> str:
        """The condition that a page belongs in the report."""
        if self.batches is None:
            return "true"
        return f"EXISTS (SELECT FROM members WHERE url_id = {url_id} AND batch_id {AMONG_BATCHES} AND reached)"

    @property
    def members(self) -> str:
        """The same for a batch URL, as `m`."""
        return "true" if self.batches is None else f"m.batch_id + 0 {AMONG_BATCHES}"

    def visits_host(self, host_id: str) -> str:
        """The same for a host."""
        if self.batches is None:
            return "true"
        return f"EXISTS (SELECT FROM lanes WHERE host_id = {host_id} AND batch_id {AMONG_BATCHES})"


def url_of(url_id: str) -> str:
    return f"(SELECT url FROM urls WHERE urls.id = {url_id})"
