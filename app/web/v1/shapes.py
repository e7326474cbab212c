"""The answers of the API, for its schema. They are written as the command line writes its JSON."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field, create_model

from longline.core.runs import Run
from longline.pipeline.frontier.trap_cuts import Trap
from longline.query.export.columns import CHANGE_FIELDS, DOCUMENT_FIELDS, Column
from longline.query.host_list import HostSummary
from longline.query.progress import Progress
from longline.query.status.findings import Finding
from longline.query.walls import StandingWall
from longline.state.throughput import Rates

T = TypeVar("T")

_KINDS = {
    "text": str,
    "integer": int,
    "real": float,
    "boolean": bool,
    "time": datetime,
    "texts": list[str],
    "json": Any,
}


def _row(name: str, columns: tuple[Column, ...]) -> Any:
    fields: dict[str, Any] = {column.name: (_KINDS[column.kind] | None, None) for column in columns}
    return create_model(name, __doc__="It has the fields that were chosen.", **fields)


Document = _row("Document", DOCUMENT_FIELDS)
Change = _row("Change", CHANGE_FIELDS)


class FieldError(BaseModel):
    field: str
    cause: str


class Error(BaseModel):
    error: str
    fields: list[FieldError]
    reason: str | None = Field(description="Of a fetch, the name that /why gives the cause.")


class Accepted(BaseModel):
    message: str


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The cursor of the next page. Only null says that the list has ended.")


class DocumentPage(Page[Document]):  # type: ignore[valid-type]
    notes: list[str] = Field(description="Of pages that were left out as damaged.")


class ChangePage(Page[Change]):  # type: ignore[valid-type]
    cursor: str = Field(description="Where to go on later, even after the last page.")


class BatchSummary(BaseModel):
    name: str
    done: bool = Field(description="No page is due within a minute, as Batch.wait means it.")
    state: Literal["unfinished", "done", "paused", "cancelled"]
    progress: Progress
    last_run: Run | None
    next_run_at: datetime | None
    created_at: datetime
    scope: str
    include: list[str]
    exclude: list[str]
    max_pages: int | None
    max_pages_per_host: int | None
    max_depth: int | None
    priority: int
    topic: str | None
    recrawl: str | None
    paused: str | None = Field(description="Why.")


class Batch(BatchSummary):
    runs: list[Run]
    settings: dict[str, Any] = Field(description="Its own, with secrets masked.")
    on_done: str | None
    on_change: str | None
    events_waiting: int
    events_trouble: str | None


class BadSeed(BaseModel):
    text: str
    error: str


class EnqueuedBatch(Batch):
    bad_seeds: list[BadSeed] = Field(description="The first hundred entries that are no URL.")


class RequeuedBatch(Batch):
    due: int = Field(description="How many URLs the run has.")


class Version(BaseModel):
    url: str
    fetched_at: datetime
    superseded_at: datetime | None
    confirmed_at: datetime | None
    status: int | None
    state: str
    reason: str | None
    redirects_to: str | None
    changed: bool
    title: str | None
    content_hash: str | None
    media_type: str | None
    fields: dict[str, Any]


class Hit(BaseModel):
    id: str
    url: str
    title: str | None
    snippet: str
    highlights: list[tuple[int, int]] = Field(description="Where the matches start and end in the snippet.")
    score: float
    host: str
    language: str | None
    fetched_at: datetime


class Hits(Page[Hit]):
    total: int
    total_is_exact: bool
    suggestion: str | None
    notes: list[str]


class Rules(BaseModel):
    pattern: str
    paused: bool
    blocked: bool
    delay: float | None
    queue: str | None
    content: list[str] = []
    drop: list[str] = []
    fields: dict[str, str] = {}
    headers: dict[str, str] = Field({}, description="With their values masked.")
    ignore: list[str] = []


@dataclass(frozen=True)
class ListedHost(HostSummary):
    rules: Rules


class Host(BaseModel):
    host: str
    summary: HostSummary | None = Field(description="Null for a pattern, or a host that is not known yet.")
    rules: Rules
    walls: list[StandingWall]
    traps: list[Trap]


class Requeued(BaseModel):
    due: int


class Status(BaseModel, extra="allow"):
    """As `longline status --json` gives it. What a server that is away would have told is null."""

    state: Literal["stalled", "stopped", "paused", "slow", "running", "waiting", "done"]
    findings: list[Finding]
    rates: Rates | None
    stored: int | None
    queued: int | None
    failed: int | None


def picked(source: object, shape: type[BaseModel]) -> dict[str, Any]:
    return {name: getattr(source, name) for name in shape.model_fields}
