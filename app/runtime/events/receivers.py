"""Checks whom a user has named to hear of a batch's events."""

from typing import Any

from ada_url import normalize_url

from longline.core.errors import UsageError
from longline.core.events import OPTION_OF, EventType, Receiver, Webhook
from longline.core.settings.batch_settings import DEFAULT
from longline.net.request_target import Target


def given_receivers(on_done: Any, on_change: Any, trusted: bool) -> dict[EventType, Receiver | None]:
    """`trusted` lets a URL have a private address, as it does a seed."""
    given = {EventType.DONE: on_done, EventType.CHANGED: on_change}
    return {kind: _receiver(one, OPTION_OF[kind], trusted) for kind, one in given.items() if one is not None}


def _receiver(given: Any, option: str, trusted: bool) -> Receiver | None:
    if isinstance(given, str):
        return None if given.strip() in ("none", DEFAULT) else Webhook(_url(given.strip(), option), trusted)
    if (isinstance(given, dict) and "task" in given) or hasattr(given, "apply_async"):
        from longline.runtime.events.celery_tasks import frozen

        return frozen(given, option)
    raise UsageError(
        f"{option} takes a URL, or a Celery signature such as my_task.s(), not {type(given).__name__}: "
        "it is called from another process, perhaps days from now"
    )


def _url(typed: str, option: str) -> str:
    try:
        url = normalize_url(typed)
        Target.parse(url)
    except ValueError:
        raise UsageError(f"bad URL for {option}: expected one that starts with https:// or http://") from None
    return url
