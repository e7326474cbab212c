"""Serves the application with waitress."""

import logging
import re
import socket

from waitress.server import create_server

from longline.runtime.servers import Servers
from longline.settings.sources import local_layers
from longline.web.application import create_app
from longline.websub.subscription import PATH

_CALLBACK = re.compile(rf"({PATH}/+\d+/)\S+")
_FRAMING_BYTES = 65_536


class _WithoutCallbacks(logging.Formatter):
    """Waitress names the path of a request that goes wrong."""

    def format(self, record: logging.LogRecord) -> str:
        return _CALLBACK.sub(r"\1…", super().format(record))


def serve(servers: Servers, listener: socket.socket) -> None:
    """Returns after Ctrl-C."""
    handler = logging.StreamHandler()
    handler.setFormatter(_WithoutCallbacks("[%(asctime)s: %(levelname)s] %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a burst of deliveries is no trouble
    app = create_app(servers)
    create_server(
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
    ).run()


def serve_inherited(descriptor: int) -> None:
    """As a child of `longline up`, which holds the socket."""
    with Servers(local_layers()) as servers:
        serve(servers, socket.socket(fileno=descriptor))
