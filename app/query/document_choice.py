"""Which pages a list of documents holds: some batches' or all, with their duplicates, or without similar pages."""

from dataclasses import dataclass
from typing import Any

from longline.core.errors import UsageError
from longline.query.document_filters import AMONG_BATCHES, NO_FILTERS, Filters

IS_LISTED = "(p.state = 'stored' OR (:duplicates AND p.state = 'duplicate'))"
# Where a batch has copies of a page but not the original, the first copy stands in for it.
_IS_LISTED_IN_BATCH = f"""p.url_id IN (
    SELECT DISTINCT ON (CASE WHEN :duplicates THEN url_id ELSE coalesce(d.original, url_id) END) url_id
    FROM members m JOIN pages d USING (url_id)
    WHERE m.batch_id + 0 {AMONG_BATCHES} AND m.reached AND d.state IN ('stored', 'duplicate')
    ORDER BY CASE WHEN :duplicates THEN url_id ELSE coalesce(d.original, url_id) END,
             d.original NULLS FIRST, d.version_at
)"""
# One of each group of similar pages, so that none is lost where the batch or a filter leaves out its first page.
_FIRST_OF_GROUP = """p.url_id IN (
    SELECT DISTINCT ON (head) p.url_id
    FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), coalesce(
        p.similar_to, (SELECT similar_to FROM pages WHERE url_id = p.original), p.original, p.url_id) AS head
    WHERE {chosen} ORDER BY head, head <> coalesce(p.original, p.url_id), p.version_at, p.url_id
)"""


@dataclass(frozen=True, slots=True)
class DocumentChoice:
    """The condition is on a page as `p` and its version as `v`, and takes `parameters`."""

    filters: Filters = NO_FILTERS
    duplicates: bool = False
    distinct: bool = False

    def __post_init__(self) -> None:
        if self.duplicates and self.distinct:
            raise UsageError("duplicates adds pages that distinct leaves out: give one of them")

    @property
    def condition(self) -> str:
        chosen = f"{IS_LISTED if self.filters.batches is None else _IS_LISTED_IN_BATCH} AND {self.filters.condition}"
        return _FIRST_OF_GROUP.format(chosen=chosen) if self.distinct else chosen

    @property
    def parameters(self) -> dict[str, Any]:
        return {"duplicates": self.duplicates} | self.filters.parameters


ALL_DOCUMENTS = DocumentChoice()
