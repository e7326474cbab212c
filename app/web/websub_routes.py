"""The callbacks that hubs call."""

import logging
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from longline.core.errors import UsageError
from longline.pipeline.payload import wake_channel
from longline.pipeline.stage import OUTAGES
from longline.pipeline.websub.delivery import deliver, is_signed
from longline.pipeline.websub.intent import answer_hub
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.subscriptions import PATH, find
from longline.web.admission import OpenRoute
from longline.web.refusals import Refusal
from longline.web.safe_responses import plain_response
from longline.web.served_corpus import Corpus, corpus_of

log = logging.getLogger(__name__)

_CALLBACK = PATH + "/{number:int}/{token}"


class _HubRoute(OpenRoute):
    def most_bytes(self, request: Request) -> int:
        return corpus_of(request).most_push_bytes


router = APIRouter(route_class=_HubRoute, include_in_schema=False)


# A proxy in front may or may not take the folder of callback_url off the path.
@router.api_route(_CALLBACK, methods=["GET", "POST"])
@router.api_route("/{folder:path}" + _CALLBACK, methods=["GET", "POST"])
async def callback(corpus: Corpus, request: Request, number: int, token: str) -> Response:
    return await run_in_threadpool(_answer, corpus.servers, request, await request.body(), number, token)


def _answer(servers: Servers, request: Request, body: bytes, number: int, token: str) -> Response:
    if servers.settings().callback_url is None:
        return plain_response(404, "WebSub is off")
    if request.method == "HEAD":  # FastAPI lets it in with GET, but it would show the hub no challenge
        raise Refusal(405, "this route does not take HEAD", headers={"Allow": "GET, POST"})
    if number >= 2**63:
        return plain_response(404, "no such subscription")
    if request.method == "GET":
        return _verify(servers, request, number, token)
    return _receive(servers, request, body, number, token)


def _verify(servers: Servers, request: Request, number: int, token: str) -> Response:
    lease = servers.settings().websub_lease
    try:
        answer = transact(servers.engine, lambda db: answer_hub(db, number, token, request.query_params, lease))
    except UsageError as error:
        return plain_response(400, str(error))
    return plain_response(404, "no such request was made") if answer is None else plain_response(200, answer)


def _receive(servers: Servers, request: Request, body: bytes, number: int, token: str) -> Response:
    with servers.engine.connect() as connection:
        subscription = find(connection, number, token)
    if subscription is None or subscription.mode != "subscribe":
        return plain_response(410, "no such subscription")
    if is_signed(subscription.secret, body, request.headers.get("X-Hub-Signature")):
        deliver(servers.engine, servers.settings(), subscription, body, request.headers.get("Content-Type", ""))
        with suppress(*OUTAGES):  # the dispatcher looks again in a moment anyway
            servers.redis.publish(wake_channel(servers.prefix), "")
    else:
        log.warning("ignored a delivery for %s: its signature is missing or wrong", subscription.topic)
    return plain_response(202, "")  # the same either way, so that the answer is no help in guessing a signature
