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
             d.original NULLS FIRST, d.version_at, url_id
)"""
# The same, for a few pages at a time.
_FIRST_COPY = """NOT EXISTS (SELECT FROM pages d WHERE d.url_id = p.original AND {0})
    AND NOT EXISTS (SELECT FROM pages d WHERE d.original = p.original AND {0}
                    AND (d.version_at, d.url_id) < (p.version_at, p.url_id))""".format(
    f"""d.state IN ('stored', 'duplicate')
    AND (SELECT bool_or(reached) FROM members WHERE url_id = d.url_id AND batch_id {AMONG_BATCHES})"""
)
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
        if self.distinct and self.filters.at:
            raise UsageError("distinct does not go with at: only the present groups of similar pages are kept")

    @property
    def condition(self) -> str:
        chosen = f"{IS_LISTED if self.filters.batches is None else _IS_LISTED_IN_BATCH} AND {self.filters.condition}"
        return _FIRST_OF_GROUP.format(chosen=chosen) if self.distinct else chosen

    @property
    def condition_by_page(self) -> str:
        """Without `distinct`. It costs more for each page, but nothing before the first."""
        if self.filters.batches is None:
            return f"{IS_LISTED} AND {self.filters.on_version}"
        listed = f"({IS_LISTED} OR p.state = 'duplicate' AND {_FIRST_COPY})"
        return f"{self.filters.in_batches} AND {listed} AND {self.filters.on_version}"

    @property
    def parameters(self) -> dict[str, Any]:
        return {"duplicates": self.duplicates} | self.filters.parameters


ALL_DOCUMENTS = DocumentChoice()
