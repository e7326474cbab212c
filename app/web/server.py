"""The WSGI application, how it answers errors, and the waitress server that runs it."""

import logging
import socket
import traceback
from typing import Any

from flask import Flask, Response
from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher
from werkzeug.exceptions import HTTPException

from longline.pipeline.stage import OUTAGES
from longline.runtime.servers import Servers
from longline.state.db.engine import cause_of
from longline.web.monitoring import PATHS, monitoring_routes
from longline.web.safe_responses import plain_response
from longline.web.websub_routes import websub_routes

log = logging.getLogger(__name__)

_FRAMING_BYTES = 65_536


class _DispatcherByPath(ThreadedTaskDispatcher):
    """Gives each monitoring path a thread of its own, as deliveries to a database that hangs take all the others."""

    def __init__(self, default: Any) -> None:
        super().__init__()
        self._default = default
        self._own = {path: ThreadedTaskDispatcher() for path in PATHS}
        for threads in self._own.values():
            threads.set_thread_count(1)

    def add_task(self, task: Any) -> None:
        self._own.get(getattr(task.requests[0], "path", ""), self._default).add_task(task)

    def shutdown(self, cancel_pending: bool = True, timeout: int = 5) -> bool:
        return bool(self._default.shutdown(cancel_pending, timeout))


def serve(servers: Servers, listener: socket.socket) -> None:
    """Returns after Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a burst of deliveries is no trouble
    app = _create_app(servers)
    server = create_server(
        app,
        sockets=[listener],
        ident="longline",
        # This stops the reading, but counts the chunks' framing too. The application has the exact cap.
        max_request_body_size=2 * app.config["MAX_CONTENT_LENGTH"] + _FRAMING_BYTES,
        max_request_header_size=65_536,
        channel_timeout=30,
        cleanup_interval=5,
        connection_limit=200,
        asyncore_use_poll=True,
    )
    server.task_dispatcher = _DispatcherByPath(server.task_dispatcher)
    server.run()


def _create_app(servers: Servers) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = servers.settings().max_push_bytes
    app.register_blueprint(websub_routes(servers))
    app.register_blueprint(monitoring_routes(servers))
    app.register_error_handler(Exception, _error_response)
    return app


def _error_response(error: Exception) -> Response:
    """In place of Flask's own, which logs the path: a callback's path is a secret."""
    if isinstance(error, HTTPException):
        answer = plain_response(error.code or 500, error.name)
        answer.headers.extend([(name, value) for name, value in error.get_headers() if name == "Allow"])
        return answer
    if isinstance(error, OUTAGES):
        log.warning("cannot answer a request: %s", cause_of(error))
        answer = plain_response(503, "try again later")
        answer.headers["Retry-After"] = "5"
        return answer
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("a request failed:\n%s%s: %s", where, type(error).__name__, cause_of(error))
    return plain_response(500, "the request failed")
