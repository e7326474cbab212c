"""Signing in and out. The cookie is not the token, and opens only the console."""

import re

from fastapi import APIRouter, Request, Response

from longline.state import tokens
from longline.state.db.engine import transact
from longline.web.admission import CHALLENGE
from longline.web.console.rendering import go_to, page
from longline.web.console.routing import SIGN_OUT, DoorRoute, Typed, console_router, cookie_name
from longline.web.refusals import Refusal
from longline.web.served_corpus import Corpus, ServedCorpus

router, door = console_router(), APIRouter(route_class=DoorRoute, include_in_schema=False)

_is_own_page = re.compile(r"/(?![/\\])[!-~]*").fullmatch


@door.get("/sign-in")
def follow_link(corpus: Corpus, request: Request, token: str = "") -> Response:
    return _sign_in(corpus, request, token, "/")


@door.post("/sign-in")
def sign_in(corpus: Corpus, request: Request, typed: Typed) -> Response:
    back = typed.get("back", "")
    return _sign_in(corpus, request, typed.get("token", ""), back if _is_own_page(back) else "/")


@router.post(SIGN_OUT)
def sign_out(corpus: Corpus, request: Request) -> Response:
    transact(corpus.servers.engine, lambda db: tokens.end_session(db, request.state.session))
    response = go_to("/", "You have signed out.")
    response.delete_cookie(cookie_name(request))
    return response


def _sign_in(corpus: ServedCorpus, request: Request, token: str, back: str) -> Response:
    if (session := transact(corpus.servers.engine, lambda db: tokens.open_session(db, token))) is None:
        fields = {"token": "this token is unknown, or has been removed"} if token else {}
        return page(request, "sign_in", Refusal(401, "sign in to go on", fields, CHALLENGE), back=back)
    response, secure = go_to(back), request.url.scheme == "https"
    response.set_cookie(cookie_name(request), session, tokens.SESSION_SECONDS, secure=secure, httponly=True)
    return response
