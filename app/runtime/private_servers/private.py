"""A private PostgreSQL and Redis for a data folder, shared by the commands that use it.

Three locks in `run/` order everything. Each command holds a share of `users`, and the supervisor stops the servers when
it can have that lock to itself. It holds `keeper` while it lives. `gate` lets one command at a time come or go.
"""

import contextlib
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from longline.core.errors import LonglineError
from longline.runtime.private_servers import leftovers, sockets
from longline.runtime.private_servers.file_locks import Lock, pause
from longline.runtime.private_servers.programs import Postgres, Redis
from longline.runtime.private_servers.server_paths import SUPERVISOR, ServerPaths
from longline.runtime.private_servers.startup import start_supervisor

WATCH_SECONDS = 0.5
JOIN_SECONDS = 60


def has_cluster(data: Path) -> bool:
    """Whether the folder holds a finished database. Creates nothing."""
    with _explained(data):
        return ServerPaths(data).cluster.is_dir()


class PrivateServers:
    """One command's share in the servers. `notify` gets lines of progress. `close` may interrupt `start`."""

    def __init__(self, data: Path, notify: Callable[[str], None] = lambda line: None) -> None:
        self._data = Path(data).absolute()
        self._notify = notify
        self._changing = threading.RLock()
        self._closing = threading.Event()
        self._share: _Share | None = None

    @property
    def database_url(self) -> str:
        return Postgres(self._sockets()).url

    @property
    def redis_url(self) -> str:
        return Redis(self._sockets()).url

    def start(self) -> Self:
        """Start the servers or join those that run. Returns when both answer."""
        with self._changing, _explained(self._data):
            if self._share is None:
                share = _Share(ServerPaths(Path(os.path.realpath(self._data))))
                try:
                    share.join(self._notify, self._closing)
                except BaseException:
                    share.leave()
                    raise
                self._share = share
                threading.Thread(target=self._watch, args=[share], name="longline-servers", daemon=True).start()
        return self

    def close(self) -> None:
        """Give up the share. If it was the last, the servers have stopped when this returns."""
        self._closing.set()
        with self._changing:
            share, self._share = self._share, None
            self._closing.clear()
            if share is not None:
                share.leave()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _sockets(self) -> Path:
        if self._share is None:
            raise LonglineError("the private servers are not started")
        return self._share.sockets

    def _watch(self, share: "_Share") -> None:
        """Replace a supervisor that was killed."""
        while True:
            time.sleep(WATCH_SECONDS)
            with self._changing:
                if self._share is not share:
                    return
                with contextlib.suppress(OSError, LonglineError):
                    if not share.supervisor.is_held_elsewhere() and share.is_in_place() and has_cluster(self._data):
                        share.join(self._notify, self._closing)


class _Share:
    """The three locks stay open, so that leaving works even if the data folder has been moved or deleted."""

    sockets: Path

    def __init__(self, paths: ServerPaths) -> None:
        paths.create()
        self.paths = paths
        self.tag = paths.tag()
        with contextlib.ExitStack() as files:
            self.gate, self.users, self.supervisor = (
                files.enter_context(Lock(paths.lock(name))) for name in ("gate", "users", SUPERVISOR)
            )
            self._files = files.pop_all()

    def is_in_place(self) -> bool:
        return self.paths.tag() == self.tag

    def join(self, notify: Callable[[str], None], cancelled: threading.Event) -> None:
        self.gate.wait(cancelled)
        try:
            self.users.wait(cancelled, shared=True)
            if not self._wait_for_running_servers(cancelled):
                start_supervisor(self.paths, notify, cancelled)
            self.sockets = sockets.noted_folder(self.paths)
        finally:
            self.gate.release()

    def _wait_for_running_servers(self, cancelled: threading.Event) -> bool:
        """False if there is no supervisor."""
        deadline = time.monotonic() + JOIN_SECONDS
        while self.supervisor.is_held_elsewhere():
            folder = sockets.noted_folder(self.paths)
            if Postgres(folder).answers() and Redis(folder).answers():
                return True
            if time.monotonic() > deadline:
                raise LonglineError(
                    f"another command runs the servers of {self.paths.data}, but they do not answer in {folder}"
                    f" (see {self.paths.log('supervisor')})"
                )
            pause(cancelled)
            cancelled.wait(0.05)
        return False

    def leave(self) -> None:
        with self._files:
            self.users.release()
            # Whoever holds the gate is either coming, and wants the servers, or going, and may have counted this share.
            while not self.gate.take():
                if self._others_remain():
                    return
                time.sleep(0.005)
            try:
                if not self._others_remain():
                    self.supervisor.wait(shared=True)
                    self.supervisor.release()
                    self._sweep()
            finally:
                self.gate.release()

    def _others_remain(self) -> bool:
        if self.users.take():
            self.users.release()
            return False
        return not self.users.is_held_elsewhere()  # only a supervisor that is stopping holds it exclusively for long

    def _sweep(self) -> None:
        """Do what the supervisor would have done, in case it was killed."""
        with contextlib.suppress(OSError, LonglineError):
            if self.is_in_place():
                for server in (Postgres, Redis):
                    with Lock(self.paths.lock(server.name)) as lock:
                        leftovers.take_over(self.paths, server, lock)
                if (folder := sockets.noted_folder(self.paths)).name.startswith(self.tag):
                    shutil.rmtree(folder)


@contextlib.contextmanager
def _explained(data: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        path = os.fsdecode(error.filename) if isinstance(error.filename, str | bytes | Path) else str(data)
        cause = "not a folder" if isinstance(error, FileExistsError | NotADirectoryError) else error.strerror or error
        where = "" if path == str(data) else f"{path}: "
        raise LonglineError(f"cannot use {data} as the data folder: {where}{cause}") from error
