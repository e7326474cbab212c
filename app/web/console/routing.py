"""What all routes of the console share: who is signed in, and that a form is the user's own."""

import hmac
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import FormData

from longline.state import tokens
from longline.web.admission import CHALLENGE, OpenRoute, bearer_of, require_role
from longline.web.console.rendering import FORM_KEY, form_key, refusal_page
from longline.web.limits import MOST_BODY_BYTES
from longline.web.parameters import Parameters
from longline.web.refusals import Refusal, refusal_of
from longline.web.served_corpus import corpus_of

P = TypeVar("P", bound=Parameters)

SIGN_OUT = "/sign-out"


class DoorRoute(OpenRoute):
    """For those who have yet to sign in."""

    async def admit(self, request: Request) -> None:
        # A cookie's SameSite would let through another port of the same host.
        if request.method == "POST" and request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            raise Refusal(403, "this form was sent by another site")

    def refuse(self, request: Request, refusal: Refusal) -> Response:
        return refusal_page(request, refusal)


class _ConsoleRoute(DoorRoute):
    async def admit(self, request: Request) -> None:
        await run_in_threadpool(_identify, request)
        await super().admit(request)
        if request.url.path != SIGN_OUT:
            require_role(request, request.state.token)
        if request.method == "POST" and (session := request.state.session):
            sent = str((await _form(request)).get(FORM_KEY))
            if not hmac.compare_digest(sent.encode(errors="replace"), form_key(session).encode()):
                raise Refusal(403, "this form is from another site or an earlier sign-in: go back, and reload the page")


def cookie_name(request: Request) -> str:
    """Browsers share cookies among the ports of a host, so each corpus has its own."""
    return corpus_of(request).servers.prefix.rstrip(":").replace(":", "_")


def console_router() -> APIRouter:
    return APIRouter(route_class=_ConsoleRoute, include_in_schema=False)


def _identify(request: Request) -> None:
    token, session = bearer_of(request), ""
    if token is None and (session := request.cookies.get(cookie_name(request), "")):
        with corpus_of(request).servers.engine.connect() as connection:
            token = tokens.of_session(connection, session)
    if token is None:
        raise Refusal(401, "sign in to go on", headers=CHALLENGE)
    request.state.token, request.state.session = token, session


async def _form(request: Request) -> FormData:
    return await request.form(max_files=1, max_fields=100, max_part_size=MOST_BODY_BYTES)


async def _typed(request: Request) -> dict[str, str]:
    form = await _form(request)
    return {name: value.strip() for name, value in form.items() if isinstance(value, str) and name != FORM_KEY}


Form = Annotated[FormData, Depends(_form)]
Typed = Annotated[dict[str, str], Depends(_typed)]  # a form's texts, without the spaces at their ends


def lines(typed: str) -> list[str]:
    return [line.strip() for line in typed.splitlines() if line.strip()]


def queried(request: Request, model: type[P]) -> P:
    """For a page that shows its own form again if a value is wrong. Raises a Refusal."""
    query, fields = request.query_params, model.model_fields
    lists = {name for name in query if name in fields and isinstance(fields[name].default, list)}
    try:
        return model.model_validate({name: query.getlist(name) if name in lists else query[name] for name in query})
    except ValidationError as error:
        raise refusal_of(error) from None
