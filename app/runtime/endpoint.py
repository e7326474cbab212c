"""The HTTP endpoint's socket and process."""

import socket

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.runtime.processes import Child
from longline.runtime.roles import ProcessRole
from longline.runtime.servers import Servers

ENDPOINT_CONNECTIONS = 44  # at most, and only as needed: two for each thread, so that none waits for its second


def listen(address: str, port: int, purpose: str, remedy: str) -> socket.socket:
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise LonglineError(f"cannot {purpose} at {url_of(address, port)}: {cause}; set {remedy}") from None


def url_of(address: str, port: int) -> str:
    return f"http://{f'[{address}]' if ':' in address else address}:{port}"


def endpoint_socket(settings: Settings, *, any_port: bool = False) -> socket.socket:
    """With `any_port`, a free port stands in for one that is taken."""
    try:
        return listen(settings.serve_address, settings.serve_port, "serve", "serve_address or serve_port")
    except LonglineError:
        if not any_port:
            raise
        return listen(settings.serve_address, 0, "serve", "serve_address")


def endpoint_greeting(settings: Settings, listener: socket.socket) -> str:
    public = f", which hubs must reach as {settings.callback_url}" if settings.callback_url else ""
    return f"Serving at {url_of(*listener.getsockname()[:2])}{public}"


def sign_in_link(listener: socket.socket, token: str) -> str:
    address, port = listener.getsockname()[:2]
    own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"{url_of(own, port)}/sign-in?token={token}"


def endpoint_role(servers: Servers, listener: socket.socket) -> ProcessRole:
    """The command keeps the socket, so requests wait while the process starts."""
    return ProcessRole("serve", lambda _, log: Child(servers, ["serve"], log, inherit=[listener.fileno()]))
