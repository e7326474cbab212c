"""A subscription, its callback, and the times that follow from a lease or a failure."""

import hmac
import random
from dataclasses import dataclass, field, fields

from sqlalchemy import Connection, text

from longline.core.plain_text import one_line

PATH = "/websub"
DAY = 86_400.0
LONGEST_LEASE = 365 * DAY  # a longer one counts as this
_SOONEST = 0.5  # seconds between two requests for one subscription, however short its lease


@dataclass(frozen=True, slots=True)
class Subscription:
    id: int
    url_id: str
    batch_id: int
    topic: str
    base: str
    mode: str
    pending: bool
    home: str
    endpoint: str
    hops: int
    tries: int
    token: str = field(repr=False)
    secret: str = field(repr=False)

    @property
    def callback(self) -> str:
        return f"{self.base.rstrip('/')}{PATH}/{self.id}/{self.token}"

    def quotable(self, words: str) -> str:
        """A hub's words, which may repeat what we sent it, made fit for a log."""
        return one_line(words.replace(self.token, "…").replace(self.secret, "…"), 300)


COLUMNS = ", ".join(column.name for column in fields(Subscription))
_FIND = f"SELECT {COLUMNS} FROM subscriptions WHERE id = :id"


def find(connection: Connection, number: int, token: str, *, lock: bool = False) -> Subscription | None:
    """The subscription that a callback names."""
    row = connection.execute(text(_FIND + " FOR UPDATE" * lock), {"id": number}).first()
    return Subscription(*row) if row and hmac.compare_digest(row.token.encode(), token.encode()) else None


def renewal_wait(lease: float) -> float:
    """Half of a short lease, and all but a day of a long one, which leaves time to try again."""
    return max(lease - min(lease / 2, DAY), _SOONEST)


def retry_wait(tries: int, least: float = 0.0, lease_left: float | None = None) -> float:
    """Doubles from 2 s up to a day, but tries again while a lease can still be saved."""
    wait = min(max(2.0 ** min(tries, 20), least) * random.uniform(1, 1.25), DAY)
    return min(wait, max(lease_left / 2, _SOONEST)) if lease_left and lease_left > 0 else wait
