"""Owns `tallies`: the counts of URLs by batch, state and reason, to which triggers add signed steps."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from longline.core.reasons import Reason

_SUM_TALLIES = text("""
    WITH steps AS (
        DELETE FROM tallies WHERE ctid = ANY(ARRAY(SELECT ctid FROM tallies FOR UPDATE SKIP LOCKED)) RETURNING *
    )
    INSERT INTO tallies SELECT batch_id, state, reason, sum(count) FROM steps GROUP BY 1, 2, 3 HAVING sum(count) <> 0
""")
_WITH_REASON = text("SELECT DISTINCT batch_id FROM tallies WHERE batch_id > 0 AND reason = :reason")


def sum_tallies(connection: Connection) -> None:
    connection.execute(_SUM_TALLIES)


def batches_with(connection: Connection, reason: Reason) -> Sequence[int]:
    return connection.scalars(_WITH_REASON, {"reason": reason}).all()
