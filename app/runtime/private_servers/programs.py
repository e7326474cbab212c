"""How each of the two servers is started, reached and stopped."""

import signal
import socket
import struct
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from longline.runtime.private_servers.cluster import SUPERUSER
from longline.runtime.private_servers.server_paths import ServerPaths

PORT = 5432  # only a part of the socket's name


@dataclass(frozen=True)
class Server(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    socket_name: ClassVar[str]
    stop_signal: ClassVar[signal.Signals]

    sockets: Path

    @property
    def socket(self) -> Path:
        return self.sockets / self.socket_name

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def arguments(self, paths: ServerPaths) -> list[str]:
        """They put the folder's tag into the title of each of the server's processes."""

    @abstractmethod
    def answers(self) -> bool: ...


class Postgres(Server):
    name = "postgres"
    title = "PostgreSQL"
    socket_name = f".s.PGSQL.{PORT}"
    stop_signal = signal.SIGINT  # "fast": ends the sessions and writes a checkpoint

    @property
    def url(self) -> str:
        # The port is named so that PGPORT cannot change it.
        return f"postgresql://{SUPERUSER}@/postgres?host={self.sockets}&port={PORT}"

    def arguments(self, paths: ServerPaths) -> list[str]:
        settings = {
            "cluster_name": paths.tag(),
            "listen_addresses": "",
            "port": PORT,
            "unix_socket_directories": self.sockets,
            "unix_socket_permissions": "0700",
        }
        return ["-D", str(paths.cluster), *(f"--{name}={value}" for name, value in settings.items())]

    def answers(self) -> bool:
        startup = struct.pack("!HH", 3, 0) + f"user\0{SUPERUSER}\0database\0postgres\0\0".encode()
        answer = _ask(self.socket, struct.pack("!I", len(startup) + 4) + startup)
        return bool(answer) and b"C57P03\0" not in answer  # cannot_connect_now: starting, recovering or stopping


class Redis(Server):
    name = "redis"
    title = "Redis"
    socket_name = "redis.sock"
    stop_signal = signal.SIGKILL  # it has nothing to save, and heeds SIGTERM only at its next tick

    @property
    def url(self) -> str:
        return f"unix://{self.socket}"

    def arguments(self, paths: ServerPaths) -> list[str]:
        settings = {
            "port": "0",
            "unixsocket": str(self.socket),
            "unixsocketperm": "700",
            "dir": str(self.sockets),
            "save": "",
            "appendonly": "no",
            "ignore-warnings": "ARM64-COW-BUG",  # a kernel fault that harms only saving
        }
        return [word for name, value in settings.items() for word in (f"--{name}", value)]

    def answers(self) -> bool:
        return bool(_ask(self.socket, b"PING\r\n"))


def _ask(path: Path, question: bytes) -> bytes:
    """The start of a server's answer, or nothing if it gives none."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(2)
        try:
            connection.connect(str(path))
            connection.sendall(question)
            return connection.recv(4096)
        except OSError:
            return b""
