"""Answers that no browser will run, whatever they echo."""

from flask import Response

_INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "no-store",
}


def plain_response(status: int, body: str) -> Response:
    return Response(body, status, _INERT, mimetype="text/plain")
