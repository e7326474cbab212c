"""What comes before a route's own code: who asks, and how much they may send."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from longline.state import tokens
from longline.state.tokens import Token
from longline.web.limits import MOST_BODY_BYTES
from longline.web.refusals import Refusal, refusal_of
from longline.web.safe_responses import plain_refusal
from longline.web.served_corpus import corpus_of

CHALLENGE = {"WWW-Authenticate": 'Bearer realm="longline"'}


class OpenRoute(APIRoute):
    """For anyone. FastAPI reads a body before it asks a dependency, so the checks of subclasses stand here instead."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            request = _with_limit(request, self.most_bytes(request))
            try:
                await self.admit(request)
                return await handle(request)
            except Exception as error:
                return self.refuse(request, refusal_of(error))
            finally:
                await request.close()

        return answer

    def most_bytes(self, request: Request) -> int:
        return MOST_BODY_BYTES

    async def admit(self, request: Request) -> None:
        """Raises a Refusal."""

    def refuse(self, request: Request, refusal: Refusal) -> Response:
        return plain_refusal(refusal)


def bearer_of(request: Request) -> Token | None:
    """None if it sends no token."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        return None
    with corpus_of(request).servers.engine.connect() as connection:
        if token := tokens.find(connection, secret):
            return token
    raise Refusal(401, "this token is unknown, or has been removed", headers=CHALLENGE)


def require_role(request: Request, token: Token) -> None:
    if request.method not in ("GET", "HEAD") and token.role != "write":
        raise Refusal(403, f"this needs the role write, and the token {token.name} has the role {token.role}")


def _with_limit(request: Request, most: int) -> Request:
    """Starlette's own limit would answer in plain text, and not say what the limit is."""
    announced, size = int(request.headers.get("Content-Length", 0)), 0

    async def receive() -> Message:
        nonlocal size
        if announced <= most:
            message = await request.receive()
            if (size := size + len(message.get("body", b""))) <= most:
                return message
        raise Refusal.of_fields({"body": f"it is larger than the limit of {most:,} bytes"}, 413)

    return Request(request.scope, receive)
