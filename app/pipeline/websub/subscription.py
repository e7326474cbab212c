"""The times that follow from a subscription's lease or failure."""

import random

from longline.state.subscriptions import Subscription as Subscription

DAY = 86_400.0
LONGEST_LEASE = 365 * DAY  # a longer one counts as this
_SOONEST = 0.5  # seconds between two requests for one subscription, however short its lease


def renewal_wait(lease: float) -> float:
    """Half of a short lease, and all but a day of a long one, which leaves time to try again."""
    return max(lease - min(lease / 2, DAY), _SOONEST)


def retry_wait(tries: int, least: float = 0.0, lease_left: float | None = None) -> float:
    """Doubles from 2 s up to a day, but tries again while a lease can still be saved."""
    wait = min(max(2.0 ** min(tries, 20), least) * random.uniform(1, 1.25), DAY)
    return min(wait, max(lease_left / 2, _SOONEST)) if lease_left and lease_left > 0 else wait
