"""Answers that no browser will run, whatever they echo."""

from collections.abc import Mapping
from typing import Any

from fastapi import Response

from longline.query.export.jsonl import json_line
from longline.web.refusals import Refusal

INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "Cache-Control": "no-store",
}


def plain_response(status: int, body: str, media_type: str = "text/plain") -> Response:
    return Response(body, status, INERT, media_type)


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json_line(value), status, {**INERT, **(headers or {})}, "application/json")


def attachment(name: str) -> dict[str, str]:
    """`name` is ours, and never from a page."""
    return INERT | {"Content-Disposition": f'attachment; filename="{name}"'}


def plain_refusal(refusal: Refusal) -> Response:
    return Response(refusal.detail, refusal.status_code, {**INERT, **(refusal.headers or {})}, "text/plain")


def json_refusal(refusal: Refusal) -> Response:
    fields = [{"field": field, "cause": cause} for field, cause in refusal.fields.items()]
    body = {"error": refusal.detail, "fields": fields, "reason": refusal.reason}
    return json_response(body, refusal.status_code, refusal.headers)
