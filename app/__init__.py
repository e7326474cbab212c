"""Longline: a polite, durable web crawler."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from longline.core.errors import LonglineError, NotFetched, UsageError

if TYPE_CHECKING:
    from longline.api import Batch, Crawler
    from longline.core.runs import Run
    from longline.plugins import Candidate
    from longline.query.changes import Change, Changes
    from longline.query.chunks import Chunk
    from longline.query.difference import Difference
    from longline.query.documents import Document
    from longline.query.explain import Explanation
    from longline.query.history import Version
    from longline.query.progress import Progress
    from longline.query.search.hits import Hit, Hits
    from longline.query.seed_results import Seed
    from longline.runtime.archive_import import ImportReport
    from longline.runtime.doctor.report import DoctorReport
    from longline.runtime.publishing.rounds import PublishReport
    from longline.runtime.removal.batch_deletion import DeleteReport
    from longline.runtime.removal.erasure import PurgeReport
    from longline.runtime.reprocess import ReprocessReport
    from longline.state.tokens import Token

__all__ = [
    "Batch",
    "Candidate",
    "Change",
    "Changes",
    "Chunk",
    "Crawler",
    "DeleteReport",
    "Difference",
    "DoctorReport",
    "Document",
    "Explanation",
    "Hit",
    "Hits",
    "ImportReport",
    "LonglineError",
    "NotFetched",
    "Progress",
    "PublishReport",
    "PurgeReport",
    "ReprocessReport",
    "Run",
    "Seed",
    "Token",
    "UsageError",
    "Version",
]

# Loaded on first use: a gevent worker must patch the standard library before anything else is imported.
_HOMES = {
    "Batch": "api",
    "Candidate": "plugins",
    "Change": "query.changes",
    "Changes": "query.changes",
    "Chunk": "query.chunks",
    "Crawler": "api",
    "DeleteReport": "runtime.removal.batch_deletion",
    "Difference": "query.difference",
    "DoctorReport": "runtime.doctor.report",
    "Document": "query.documents",
    "Explanation": "query.explain",
    "Hit": "query.search.hits",
    "Hits": "query.search.hits",
    "ImportReport": "runtime.archive_import",
    "Progress": "query.progress",
    "PublishReport": "runtime.publishing.rounds",
    "PurgeReport": "runtime.removal.erasure",
    "ReprocessReport": "runtime.reprocess",
    "Run": "core.runs",
    "Seed": "query.seed_results",
    "Token": "state.tokens",
    "Version": "query.history",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'longline' has no attribute {name!r}")
    return getattr(import_module(f"longline.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
