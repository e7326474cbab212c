"""Tells that no batch has anything to do, at a cost that does not depend on how many there are."""

from datetime import datetime

from sqlalchemy import Engine, text

from longline.state.batch_activity import NEXT_WORK
from longline.state.batches import IS_RUNNING

# A snapshot changes whenever a transaction that has written ends, in any of the server's databases.
_LOOK = text(f"""
    SELECT snapshot, now(), CASE WHEN snapshot = :known THEN NULL
                                 WHEN EXISTS (SELECT FROM visits) OR EXISTS (SELECT FROM wakes) THEN now()
                                 ELSE (SELECT min({NEXT_WORK}) FROM batches b WHERE {IS_RUNNING}) END
    FROM CAST(pg_current_snapshot() AS text) AS snapshot
""")


class Lull:
    """It reads the batches once after each write, and remembers when the first of them has work."""

    def __init__(self) -> None:
        self.snapshot = ""
        self._ends_at: datetime | None = None

    def lasts(self, engine: Engine) -> bool:
        with engine.connect() as connection:
            snapshot, now, ends_at = connection.execute(_LOOK, {"known": self.snapshot}).one()
        if snapshot != self.snapshot:
            self.snapshot, self._ends_at = snapshot, ends_at
        return self._ends_at is None or now < self._ends_at
