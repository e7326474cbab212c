"""Owns `batch_steps`: what stores have added to a batch's pages and to its run's counts.

They append here, as they would wait for each other at those two rows. Whoever reads the rows adds the steps to them,
in the same statement.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, text

from longline.core.runs import OUTCOMES

# Of a batch as `b`: the pages counted against its `max_pages`.
PAGES_USED = "(b.used + (SELECT coalesce(sum(pages), 0) FROM batch_steps WHERE batch_id = b.id))"
# It reads the steps once a statement, and so may be asked for each host queue.
BELOW_MAX_PAGES = """(b.max_pages IS NULL OR (b.used < b.max_pages AND b.id <> ALL(ARRAY(
    SELECT batch_id FROM batch_steps s GROUP BY 1
    HAVING sum(pages) >= (SELECT max_pages - used FROM batches WHERE id = s.batch_id)))))"""

_ADD = text(f"""
    INSERT INTO batch_steps (batch_id, run, pages, {", ".join(OUTCOMES)})
    SELECT :batch, max(number), :pages, {", ".join(f":{name}" for name in OUTCOMES)}
    FROM runs WHERE batch_id = :batch AND ended_at IS NULL HAVING count(*) > 0 OR NOT :needs_run
""")
_BATCHES = text("SELECT DISTINCT batch_id FROM batch_steps")
_TAKE = text(f"""
    WITH taken AS (DELETE FROM batch_steps WHERE batch_id = :batch RETURNING *)
    SELECT run, sum(pages), {", ".join(f"sum({name})" for name in OUTCOMES)} FROM taken GROUP BY 1 ORDER BY 1
""")


class Steps(NamedTuple):
    run: int | None  # its number
    pages: int
    outcomes: dict[str, int]


def counted(outcome: str) -> str:
    """In SQL, for a run as `r`."""
    return f"""r.{outcome} + (
        SELECT coalesce(sum(s.{outcome}), 0) FROM batch_steps s WHERE (s.batch_id, s.run) = (r.batch_id, r.number))"""


def add(connection: Connection, batch: int, pages: int, outcomes: Mapping[str, int]) -> bool:
    """False, with nothing added, if there are outcomes and no run is open for them."""
    row = dict.fromkeys(OUTCOMES, 0) | dict(outcomes) | {"batch": batch, "pages": pages, "needs_run": bool(outcomes)}
    return connection.execute(_ADD, row).rowcount > 0


def batches_with_any(connection: Connection) -> Sequence[int]:
    return connection.scalars(_BATCHES).all()


def take(connection: Connection, batch: int) -> list[Steps]:
    """Removes them, and gives their sums for each run."""
    rows = connection.execute(_TAKE, {"batch": batch})
    return [Steps(run, pages, dict(zip(OUTCOMES, counts, strict=True))) for run, pages, *counts in rows]


def remove_batch(connection: Connection, batch: int) -> None:
    take(connection, batch)
