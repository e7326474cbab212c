"""Serves the application with waitress."""

import logging
import socket
from typing import Any

from waitress.server import create_server
from waitress.task import ThreadedTaskDispatcher

from longline.runtime.servers import Servers
from longline.web.monitoring import PATHS
from longline.web.wsgi_app import create_app

_FRAMING_BYTES = 65_536


class _ByPath(ThreadedTaskDispatcher):
    """Gives each monitors' path a thread of its own, as deliveries to a database that hangs take all the others."""

    def __init__(self, usual: Any) -> None:
        super().__init__()
        self._usual = usual
        self._own = {path: ThreadedTaskDispatcher() for path in PATHS}
        for threads in self._own.values():
            threads.set_thread_count(1)

    def add_task(self, task: Any) -> None:
        self._own.get(getattr(task.requests[0], "path", ""), self._usual).add_task(task)

    def shutdown(self, cancel_pending: bool = True, timeout: int = 5) -> bool:
        return bool(self._usual.shutdown(cancel_pending, timeout))


def serve(servers: Servers, listener: socket.socket) -> None:
    """Returns after Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a burst of deliveries is no trouble
    app = create_app(servers)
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
    server.task_dispatcher = _ByPath(server.task_dispatcher)
    server.run()
