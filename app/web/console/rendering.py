"""Fills the templates. All that goes into them is escaped, and the policy lets only our own style and script run."""

import hmac
import re
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote, urlencode

from fastapi import Request, Response
from jinja2 import PackageLoader
from markupsafe import Markup, escape

from longline.core.plain_text import one_line, plain
from longline.core.runs import OUTCOMES
from longline.query.report.report_page import Inline, outcomes_of, report_environment, states_of
from longline.query.status.findings import pace
from longline.query.status.host_activity import MOST_COUNTED
from longline.web.refusals import Refusal

FORM_KEY = "form_key"
_NOTICE = "longline_notice"


def link(path: str, /, **query: Any) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def batch_link(name: str) -> str:
    return f"/batches/{quote(name, safe='')}"


def host_link(name: str) -> str:
    return f"/hosts/{quote(name, safe='')}"


def _exact(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"


def _with_code(words: str) -> Markup:
    """What stands in backticks is a command."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(plain(words)))))


def _counted(count: int) -> str:
    return f"{count:,}{'+' * (count >= MOST_COUNTED)}"


_templates = report_environment(PackageLoader("longline.web.console"))
_templates.filters.update(batch_link=batch_link, host_link=host_link, exact=_exact, with_code=_with_code)
_templates.filters.update(pace=pace, counted=_counted, states=states_of, outcomes=outcomes_of)
_STYLE, _SCRIPT = Inline.of(_templates, "style.css", "console.css"), Inline.of(_templates, "live.js")
_templates.globals.update(to=link, style=_STYLE.text, script=_SCRIPT.text, run_outcomes=OUTCOMES)
_HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE.digest}'; "
    f"script-src 'sha256-{_SCRIPT.digest}'; connect-src 'self'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}


def form_key(session: str) -> str:
    """Another site cannot read it, and so cannot send a form in the user's name."""
    return hmac.new(session.encode(), b"form", "sha256").hexdigest()


def page(request: Request, template: str, refusal: Refusal | None = None, **values: Any) -> Response:
    """With a refusal, its causes stand beside their fields."""
    token, session = getattr(request.state, "token", None), getattr(request.state, "session", "")
    notice = "" if "X-Live" in request.headers else unquote(request.cookies.get(_NOTICE, ""))
    html = _templates.get_template(f"{template}.html").render(
        values,
        token=token,
        may_write=bool(token and token.role == "write"),
        form_key=form_key(session),
        path=request.url.path,
        notice=one_line(notice),
        refusal=refusal,
        errors=refusal.fields if refusal else {},
    )
    status, headers = (refusal.status_code, refusal.headers or {}) if refusal else (200, {})
    response = Response(html, status, {**_HEADERS, **headers}, "text/html")
    if notice:
        response.delete_cookie(_NOTICE)
    return response


def refusal_page(request: Request, refusal: Refusal) -> Response:
    if refusal.status_code == 401:
        return page(
            request,
            "sign_in",
            refusal,
            back=link(request.url.path, **request.query_params) if request.method == "GET" else "/",
        )
    return page(request, "refusal", refusal, phrase=HTTPStatus(refusal.status_code).phrase)


def go_to(place: str, notice: str = "") -> Response:
    """The next page shows the notice once."""
    response = Response(status_code=303, headers={**_HEADERS, "Location": place})
    if notice:
        response.set_cookie(_NOTICE, quote(one_line(notice, 300)), 30, httponly=True)
    return response
