"""A run of a batch, and what became of its pages."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

OUTCOMES = ("new", "changed", "unchanged", "gone", "failed")


class RunKind(StrEnum):
    ENQUEUE = "enqueue"
    SCHEDULED = "scheduled"
    RECRAWL = "recrawl"
    RETRY = "retry"
    IMPORT = "import"


@dataclass(frozen=True, kw_only=True)
class Run:
    number: int  # from 1, within its batch
    kind: str
    started_at: datetime
    ended_at: datetime | None
    ending: str | None  # done, cancelled, or continued by the next run
    new: int
    changed: int
    unchanged: int
    gone: int
    failed: int

    @property
    def counts(self) -> dict[str, int]:
        return {outcome: getattr(self, outcome) for outcome in OUTCOMES}
