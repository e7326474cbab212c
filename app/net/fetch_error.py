"""The one error that a fetch raises."""

from typing import Literal

from longline.core.errors import LonglineError
from longline.core.reasons import Reason

Cause = Literal["dns", "address", "connection", "timeout", "tls", "proxy", "bad_response", "blocked"]


class FetchError(LonglineError):
    """The request got no usable response. `transient` says whether a retry may succeed."""

    def __init__(self, reason: Cause | Reason, detail: str, transient: bool = False) -> None:
        # A detail may quote a server, and ends up in terminals and in the database.
        detail = "".join(letter if letter.isprintable() else " " for letter in detail[:300])
        super().__init__(reason, detail, transient)
        self.reason = Reason(reason)
        self.detail = detail
        self.transient = transient

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"
