"""Some pages to read again, as the command and a worker hand them to each other through Redis."""

from msgspec import Struct

from longline.core.settings.batch_settings import BatchSettings
from longline.pipeline.errand import Errand


class ChunkOrder(Struct, frozen=True):
    ids: list[str]
    dry_run: bool
    shaping: str  # the settings by which the pages were found outdated
    flags: BatchSettings


class ChunkReport(Struct, frozen=True):
    read: int = 0
    changed: int = 0
    left: list[str] = []  # for each page that stays as it was, its URL and why
    error: str | None = None  # why none could be stored


class Chunk(Errand[ChunkOrder, ChunkReport]):
    task, order_type, report_type = "longline.reprocess", ChunkOrder, ChunkReport
