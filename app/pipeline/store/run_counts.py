"""Finds what became of a visit's pages, for the batch's run and its change feed."""

from collections import Counter

from sqlalchemy import Connection

from longline.core.fetch_results import AlreadyFetched, NotRequested
from longline.core.states import State, Work
from longline.pipeline.policies.freshness.schedule import ReachedPage
from longline.pipeline.store.page_rows import WrittenPages
from longline.state import batch_changes
from longline.state.page_outcomes import outcomes_of


def find_outcomes(connection: Connection, written: WrittenPages) -> Counter[str]:
    """Before the batch's rows of the pages change."""
    visit = written.visit
    reached = {one.target.id: one for one in written.results if isinstance(one, ReachedPage)}
    served = [page for page, one in reached.items() if isinstance(one, AlreadyFetched)]
    found = (
        [] if visit.kind is Work.WALK else outcomes_of(connection, visit.rules.id, reached, written.versioned, served)
    )
    # The corpus's own feed tells of the rest.
    untold = (
        one.id
        for one in found
        if one.name == "gone"
        or (one.name == "changed" and one.is_copy)
        or (one.name == "new" and (one.is_copy or reached[one.id].target.previous))
        or (one.name == "failed" and visit.kind is not Work.RECRAWL and reached[one.id].target.previous)
    )
    batch_changes.note(connection, visit.rules.id, list(untold))
    counts = Counter(one.name for one in found if one.name)
    counts.update("failed" for one in written.results if isinstance(one, NotRequested) and one.state is State.FAILED)
    return counts
