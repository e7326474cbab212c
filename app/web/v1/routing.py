"""What all routes of the API share: the token, and errors as JSON."""

from typing import Any

from fastapi import APIRouter, Request, Response, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPBearer

from longline.web.admission import CHALLENGE, OpenRoute, bearer_of, require_role
from longline.web.refusals import Refusal
from longline.web.safe_responses import json_refusal
from longline.web.v1.shapes import Error

PREFIX = "/api/v1"

_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"model": Error, "description": meaning}
    for status, meaning in {
        400: "The body cannot be read.",
        401: "There is no token, or an unknown one.",
        403: "The token may only read.",
        404: "What was named is not in the corpus.",
        409: "The corpus's state does not allow it.",
        413: "The body is too large.",
        422: "A value is wrong.",
        429: "Too many exports or long jobs are under way.",
        503: "A server is away, or the search index is catching up.",
    }.items()
}


class _ApiRoute(OpenRoute):
    """It takes no cookie, so no other site can make a browser use it."""

    async def admit(self, request: Request) -> None:
        if (token := await run_in_threadpool(bearer_of, request)) is None:
            cause = "send a token from `longline tokens add` as Authorization: Bearer TOKEN"
            raise Refusal(401, cause, headers=CHALLENGE)
        require_role(request, token)

    def refuse(self, request: Request, refusal: Refusal) -> Response:
        return json_refusal(refusal)


def api_router(tag: str) -> APIRouter:
    described = Security(HTTPBearer(auto_error=False, scheme_name="token"))  # only for the schema
    return APIRouter(prefix=PREFIX, tags=[tag], route_class=_ApiRoute, responses=_ERRORS, dependencies=[described])
