"""Counts pages into a batch and its run, by steps that are summed later."""

from collections.abc import Mapping
from functools import partial

from sqlalchemy import Connection, Engine

from longline.core.runs import RunKind
from longline.state import batch_steps, batches, runs
from longline.state.db.engine import transact


def count(connection: Connection, batch: int, pages: int, outcomes: Mapping[str, int], otherwise: RunKind) -> None:
    """For a transaction that ends one of the batch's visits, so that its run cannot end meanwhile.

    Outcomes that come with no run open, as from a feed or a host that is back, begin one of the kind `otherwise`.
    """
    while (pages or outcomes) and not batch_steps.add(connection, batch, pages, outcomes):
        runs.join_or_begin(connection, batch, otherwise)


def sum_steps(connection: Connection, batch: int, *, wait: bool) -> None:
    steps = batch_steps.take(connection, batch) if batches.lock(connection, batch, wait=wait) else []
    if pages := sum(one.pages for one in steps):
        batches.spend_pages(connection, batch, pages)
    for one in steps:
        if one.run is not None:
            runs.add_counts(connection, batch, one.run, one.outcomes)


def sum_all_steps(engine: Engine) -> None:
    """It passes over a batch that is being changed, which may take long and must not hold up the others."""
    for batch in transact(engine, batch_steps.batches_with_any):
        transact(engine, partial(sum_steps, batch=batch, wait=False))
