"""Keeps a live page from hiding behind a URL that answers with errors, as it would after a renaming.

A copy leaves a failing original only once it has answered well itself, so an outage of their host moves nothing.
"""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from longline.core.parse_results import Signature
from longline.core.states import State
from longline.core.stored_values import StoredPage
from longline.pipeline.dedup.folding import dissolve
from longline.state import copies, frontier, host_queues, pages
from longline.state.frontier import Turn

_MOST_ASKED = 3  # copies of one original


def copies_to_fold_again(
    connection: Connection, before: Mapping[str, StoredPage], failed: Collection[str], unchanged: Collection[str]
) -> list[Signature]:
    """Takes pages that were visited and keep their stored document. What it returns is out of the index."""
    newly_failing = [page for page in failed if before[page].state == State.STORED and not before[page].failing]
    if asked := copies.newest_copies(connection, newly_failing, _MOST_ASKED) - before.keys():
        host_queues.wake(connection, frontier.add_rechecks(connection, asked, None, Turn.USUAL, 0))
    # A copy that was failing too is only the first to be back after an outage.
    alive = [page for page in unchanged if before[page].state == State.DUPLICATE and not before[page].failing]
    recovered = [page for page in unchanged if before[page].failing]
    stand_ins, dependants = dissolve(connection, copies.stand_ins_for(connection, recovered))
    return stand_ins + dependants + pages.leave_failing_originals(connection, alive)
