"""The types of event, and who receives them."""

import base64
import secrets
from enum import StrEnum
from typing import Any

from msgspec import Struct

_PREFIX = "whsec_"


class EventType(StrEnum):
    DONE = "batch.done"
    CHANGED = "documents.changed"


OPTION_OF = {EventType.DONE: "on_done", EventType.CHANGED: "on_change"}


class Webhook(Struct, frozen=True, tag="webhook"):
    url: str
    trusted: bool  # as a seed on a data folder, it may have a private address
    secret: str = ""

    def __repr__(self) -> str:
        """A path often holds a token."""
        scheme, _, authority, path = self.url.split("/", 3)
        return f"{scheme}//{authority.rpartition('@')[2]}/{'…' if path else ''}"


class CeleryTask(Struct, frozen=True, tag="celery"):
    """All that it takes to send a signature without the code of its app."""

    config: dict[str, Any]  # the broker, and how messages are written
    queue: dict[str, Any] | None
    signatures: list[dict[str, Any]]  # more than one for a chain

    def __repr__(self) -> str:
        return " | ".join(signature["task"] for signature in self.signatures)


Receiver = Webhook | CeleryTask


def new_secret() -> str:
    return _PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def signing_key(secret: str) -> bytes:
    try:
        key = base64.b64decode(secret.removeprefix(_PREFIX).rstrip("=") + "==")
    except ValueError:
        key = b""
    if len(key) < 16:
        raise ValueError(
            f"expected {_PREFIX} and at least 16 random bytes in base64, as `openssl rand -base64 32` gives"
        )
    return key
