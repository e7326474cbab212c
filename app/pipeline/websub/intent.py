"""What a hub asks of a callback: whether we meant a request, or that we take note of a denial."""

import logging
import re
from collections.abc import Mapping

from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.pipeline.websub.reconcile import set_polling_pace
from longline.pipeline.websub.subscription import DAY, LONGEST_LEASE, Subscription, find, renewal_wait, retry_wait

log = logging.getLogger(__name__)

_LONGEST_CHALLENGE = 4096
_GRANTED = text("""
    UPDATE subscriptions SET pending = false, tries = 0, trouble = NULL,
        lease_until = now() + make_interval(secs => :lease), due_at = now() + make_interval(secs => :wait)
    WHERE id = :id
""")
_LOST = text("""
    UPDATE subscriptions SET pending = false, lease_until = NULL, trouble = :trouble,
        due_at = now() + make_interval(secs => :wait)
    WHERE id = :id
""")
_ENDED = text("DELETE FROM subscriptions WHERE id = :id")


def answer_hub(connection: Connection, number: int, token: str, query: Mapping[str, str], lease: float) -> str | None:
    """The body to answer with, or None if we asked for no such thing. Raises UsageError for a malformed query.

    `lease` is the one that we ask for, and stands if the hub names none.
    """
    subscription, mode = find(connection, number, token, lock=True), query.get("hub.mode")
    if subscription is None or query.get("hub.topic") != subscription.topic:
        return None
    if mode != "denied" and not (subscription.pending and mode == subscription.mode):
        return None
    challenge = "" if mode == "denied" else _challenge(query)
    if subscription.mode == "unsubscribe":
        connection.execute(_ENDED, {"id": number})
    elif mode == "denied":
        _lose(connection, subscription, f"denied: {query.get('hub.reason') or 'no reason given'}", DAY)
    elif granted := _lease(query.get("hub.lease_seconds"), lease):
        connection.execute(_GRANTED, {"id": number, "lease": granted, "wait": renewal_wait(granted)})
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
    connection.execute(_LOST, {"id": subscription.id, "trouble": trouble, "wait": wait})
