"""The WSGI application: its routes, and how errors are answered."""

import logging
import traceback

from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.state.db.engine import cause_of
from longline.web.monitoring import monitoring_routes
from longline.web.safe_responses import plain_answer
from longline.web.websub_routes import websub_routes

log = logging.getLogger(__name__)


def create_app(servers: Servers) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = servers.settings().max_push_bytes
    app.register_blueprint(websub_routes(servers))
    app.register_blueprint(monitoring_routes(servers))
    app.register_error_handler(Exception, _failed)
    return app


def _failed(error: Exception) -> Response:
    """In place of Flask's own, which logs the path: a callback's path is a secret."""
    if isinstance(error, HTTPException):
        answer = plain_answer(error.code or 500, error.name)
        answer.headers.extend([(name, value) for name, value in error.get_headers() if name == "Allow"])
        return answer
    if isinstance(error, OUTAGES):
        log.warning("cannot answer a request: %s", cause_of(error))
        answer = plain_answer(503, "try again later")
        answer.headers["Retry-After"] = "5"
        return answer
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("a request failed:\n%s%s: %s", where, type(error).__name__, cause_of(error))
    return plain_answer(500, "the request failed")
