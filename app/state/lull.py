"""Tells that no batch has anything to do, at a cost that does not depend on how many there are."""

import time
from datetime import datetime

from sqlalchemy import Engine, text

from longline.state.batch_activity import NEXT_WORK
from longline.state.batches import IS_RUNNING

RESTING_SECONDS = 4.0  # between the chores of a corpus at rest
_SETTLE_SECONDS = 2.0  # for those that follow a write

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
        self._stirred_at = time.monotonic()

    @property
    def has_settled(self) -> bool:
        """Whether it had lasted for a while, with no write, at the last look."""
        return time.monotonic() - self._stirred_at > _SETTLE_SECONDS

    def lasts(self, engine: Engine) -> bool:
        with engine.connect() as connection:
            snapshot, now, ends_at = connection.execute(_LOOK, {"known": self.snapshot}).one()
        if written := snapshot != self.snapshot:
            self.snapshot, self._ends_at = snapshot, ends_at
        lasts = self._ends_at is None or now < self._ends_at
        if written or not lasts:
            self._stirred_at = time.monotonic()
        return lasts
