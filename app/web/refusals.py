"""Turns whatever stops a request into a status, a cause and the fields that are at fault."""

import logging
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from sqlalchemy.exc import TimeoutError as NoConnection
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from longline.core.errors import LonglineError, NotFetched, NotFound, UsageError
from longline.core.plain_text import one_line
from longline.state.connections import SERVER_ERRORS
from longline.state.db.engine import cause_of

log = logging.getLogger(__name__)

LATER = {"Retry-After": "5"}
_MOST_FIELDS = 20
_CAUSES = {
    "model_attributes_type": "it must be a JSON object, sent with Content-Type: application/json",
    "extra_forbidden": "there is no such option",
    "missing": "it is required",
    "int_parsing": "it must be a whole number",
    "bool_parsing": "it must be true or false",
}
_OUTAGES = (*SERVER_ERRORS, NoConnection)


class Refusal(HTTPException):
    def __init__(
        self,
        status: int,
        cause: str,
        fields: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        reason: str | None = None,
    ) -> None:
        super().__init__(status, one_line(cause, 2000), headers)
        self.fields = {one_line(field, 100): one_line(why, 1000) for field, why in (fields or {}).items()}
        self.reason = reason

    @classmethod
    def of_fields(cls, fields: Mapping[str, str], status: int = 422) -> "Refusal":
        return cls(status, "; ".join(f"{field}: {cause}" for field, cause in fields.items()), fields)


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """What is wrong or missing within the block is this field's fault."""
    try:
        yield
    except (UsageError, NotFound) as error:
        raise Refusal.of_fields({field: str(error)}, 404 if isinstance(error, NotFound) else 422) from None


def refusal_of(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError):
        return Refusal.of_fields(dict(_faults(error.errors(), 1)))  # a place begins with body, query or path
    if isinstance(error, ValidationError):
        return Refusal.of_fields(dict(_faults(error.errors(), 0)))
    if isinstance(error, HTTPException):
        return Refusal(error.status_code, error.detail, headers=error.headers)
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "the request broke off")
    if isinstance(error, _OUTAGES) or isinstance(error.__cause__, _OUTAGES):
        log.warning("cannot answer a request: %s", cause_of(error))
        return Refusal(503, "a server of the corpus cannot be used: try again later", headers=LATER)
    if isinstance(error, NotFetched):
        return Refusal(422, str(error), {"url": str(error)}, reason=str(error.reason))
    if isinstance(error, LonglineError):
        return Refusal(
            422 if isinstance(error, UsageError) else 404 if isinstance(error, NotFound) else 409, str(error)
        )
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("a request failed:\n%s%s: %s", where, type(error).__name__, cause_of(error))
    return Refusal(500, "the request failed: the server's log says why")


def _faults(errors: Sequence[Any], start: int) -> Iterator[tuple[str, str]]:
    """They never quote the input, which may hold a secret."""
    for error in errors[:_MOST_FIELDS]:
        field, inner = ".".join(map(str, error["loc"][start:])) or "body", error.get("ctx", {}).get("error")
        if error["type"] == "json_invalid":
            yield "body", f"it is not JSON: {inner} at character {field}"
        else:
            yield field, str(_CAUSES.get(error["type"]) or inner or error["msg"].replace("Input should", "it must"))
