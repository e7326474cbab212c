"""The HTTP endpoint's socket, and its process within a run."""

import socket

from longline.errors import LonglineError
from longline.runtime.every import Every
from longline.runtime.processes import Child, start_endpoint
from longline.runtime.servers import Servers
from longline.settings.model import Settings

_RESTART_SECONDS = 3.0


def listen(settings: Settings) -> socket.socket:
    address, port = settings.serve_address, settings.serve_port
    try:
        return socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise LonglineError(
            f"cannot serve at {local_url(settings)}: {cause}; set serve_address or serve_port"
        ) from None


def local_url(settings: Settings) -> str:
    address = settings.serve_address
    return f"http://{f'[{address}]' if ':' in address else address}:{settings.serve_port}"


class Endpoint:
    """Runs while callback_url is set. The socket is kept here, so requests wait while the process starts."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._listener = listen(servers.settings()) if servers.settings().callback_url else None
        self._child: Child | None = None
        self._may_start = Every(_RESTART_SECONDS)
        self._trouble: str | None = None

    def tend(self) -> str | None:
        """Starts, replaces or stops the process, and returns what is wrong with it."""
        settings = self._servers.settings()
        if settings.callback_url is None:
            self.stop()
            return None
        if self._child and self._child.alive:
            return None
        if self._may_start():
            self._trouble = f"the HTTP endpoint has stopped: {self._child.last_words()}" if self._child else None
            if self._child:
                self._child.kill()
            try:
                self._listener = self._listener or listen(settings)
                self._child = start_endpoint(self._servers, self._listener, settings.data_path / "logs/serve.log")
            except LonglineError as error:
                self._trouble = str(error)
        return self._trouble

    def stop(self) -> None:
        """Loses nothing: a delivery that was not committed was not acknowledged."""
        if self._child:
            self._child.kill()
        if self._listener:
            self._listener.close()
        self._child = self._listener = None
