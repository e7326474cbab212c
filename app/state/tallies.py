"""Owns `tallies`: the counts of URLs by batch, state and reason, to which triggers add signed steps."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from longline.core.reasons import Reason
from longline.state.db.locks import TALLY_LOCK, try_lock

_SUM_TALLIES = text("""
    WITH steps AS (
        DELETE FROM tallies WHERE batch_id = ANY(ARRAY(SELECT DISTINCT batch_id FROM tallies WHERE NOT summed))
        RETURNING *
    )
    INSERT INTO tallies SELECT batch_id, state, reason, sum(count), true FROM steps
    GROUP BY 1, 2, 3 HAVING sum(count) <> 0
""")
_WITH_REASON = text("SELECT DISTINCT batch_id FROM tallies WHERE batch_id > 0 AND reason = :reason")


def sum_tallies(connection: Connection) -> None:
    """Of the batches that have new steps, unless another process is at it."""
    if try_lock(connection, TALLY_LOCK, 0):
        connection.execute(_SUM_TALLIES)


def batches_with(connection: Connection, reason: Reason) -> Sequence[int]:
    return connection.scalars(_WITH_REASON, {"reason": reason}).all()
