"""The callbacks that hubs call."""

import logging
from contextlib import suppress

from flask import Blueprint, Response, request

from longline.core.errors import UsageError
from longline.pipeline.payload import wake_channel
from longline.pipeline.stage import OUTAGES
from longline.pipeline.websub.delivery import deliver, is_signed
from longline.pipeline.websub.intent import answer_hub
from longline.runtime.servers import Servers
from longline.state.db.engine import transact
from longline.state.subscriptions import PATH, find
from longline.web.safe_responses import plain_response

log = logging.getLogger(__name__)

_CALLBACK = f"{PATH}/<int(max={2**63 - 1}):number>/<token>"


def websub_routes(servers: Servers) -> Blueprint:
    routes = Blueprint("websub", __name__)

    def callback(number: int, token: str, folder: str = "") -> Response:
        if servers.settings().callback_url is None:
            return plain_response(404, "WebSub is off")
        if request.method == "HEAD":  # it would use up the verification, and show the hub no challenge
            return Response(status=405, headers={"Allow": "GET, POST"})
        return (_verify if request.method == "GET" else _receive)(servers, number, token)

    # A proxy in front may or may not take the folder of callback_url off the path.
    for rule in (_CALLBACK, f"/<path:folder>{_CALLBACK}"):
        routes.add_url_rule(rule, view_func=callback, methods=["GET", "POST"])
    return routes


def _verify(servers: Servers, number: int, token: str) -> Response:
    lease = servers.settings().websub_lease
    try:
        answer = transact(servers.engine, lambda db: answer_hub(db, number, token, request.args, lease))
    except UsageError as error:
        return plain_response(400, str(error))
    return plain_response(404, "no such request was made") if answer is None else plain_response(200, answer)


def _receive(servers: Servers, number: int, token: str) -> Response:
    with servers.engine.connect() as connection:
        subscription = find(connection, number, token)
    if subscription is None or subscription.mode != "subscribe":
        return plain_response(410, "no such subscription")
    body = request.get_data()
    if is_signed(subscription.secret, body, request.headers.get("X-Hub-Signature")):
        deliver(servers.engine, servers.settings(), subscription, body, request.content_type or "")
        with suppress(*OUTAGES):  # the dispatcher looks again in a moment anyway
            servers.redis.publish(wake_channel(servers.prefix), "")
    else:
        log.warning("ignored a delivery for %s: its signature is missing or wrong", subscription.topic)
    return plain_response(202, "")  # the same either way, so that the answer is no help in guessing a signature
