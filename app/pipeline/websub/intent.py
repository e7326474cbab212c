"""What a hub asks of a callback: whether we meant a request, or that we take note of a denial."""

import logging
import re
from collections.abc import Mapping

from sqlalchemy import Connection

from longline.core.errors import UsageError
from longline.pipeline.websub.subscription import DAY, LONGEST_LEASE, renewal_wait, retry_wait
from longline.state import subscriptions
from longline.state.sitemaps_and_feeds import set_polling_pace
from longline.state.subscriptions import Subscription

log = logging.getLogger(__name__)

_LONGEST_CHALLENGE = 4096


def answer_hub(connection: Connection, number: int, token: str, query: Mapping[str, str], lease: float) -> str | None:
    """The body to answer with, or None if we asked for no such thing. Raises UsageError for a malformed query.

    `lease` is the one that we ask for, and stands if the hub names none.
    """
    subscription, mode = subscriptions.find(connection, number, token, lock=True), query.get("hub.mode")
    if subscription is None or query.get("hub.topic") != subscription.topic:
        return None
    if mode != "denied" and not (subscription.pending and mode == subscription.mode):
        return None
    challenge = "" if mode == "denied" else _challenge(query)
    if subscription.mode == "unsubscribe":
        subscriptions.remove(connection, number)
    elif mode == "denied":
        _lose(connection, subscription, f"denied: {query.get('hub.reason') or 'no reason given'}", DAY)
    elif granted := _lease(query.get("hub.lease_seconds"), lease):
        subscriptions.grant(connection, number, granted, renewal_wait(granted))
    else:
        _lose(connection, subscription, "the hub granted a lease of 0 s", retry_wait(subscription.tries))
    set_polling_pace(connection, subscription.url_id)
    return challenge


def _challenge(query: Mapping[str, str]) -> str:
    challenge = query.get("hub.challenge", "")
    if not 0 < len(challenge) <= _LONGEST_CHALLENGE:
        raise UsageError(f"hub.challenge must have 1 to {_LONGEST_CHALLENGE} characters")
    return challenge


def _lease(given: str | None, asked: float) -> float:
    if given and not re.fullmatch(r"[0-9]+(\.[0-9]+)?", given):
        raise UsageError("hub.lease_seconds must be a number of seconds")
    return min(float(given or asked), LONGEST_LEASE)


def _lose(connection: Connection, subscription: Subscription, words: str, wait: float) -> None:
    trouble = subscription.quotable(words)
    log.warning("no subscription to %s: %s", subscription.topic, trouble)
    subscriptions.deny(connection, subscription.id, trouble, wait)
