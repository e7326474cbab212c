"""Clearing away what a killed server or supervisor left: processes, sockets and pid files.

Every process of a server inherits that server's lock. So a free lock proves that none is left, whatever a pid file
says, and no process is ever signalled because of a number read from a file.
"""

import contextlib
import signal
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from longline.core.errors import LonglineError
from longline.runtime.private_servers.file_locks import Lock
from longline.runtime.private_servers.programs import Postgres, Server
from longline.runtime.private_servers.server_paths import ServerPaths

if TYPE_CHECKING:
    import psutil

GRACE_SECONDS = 2
PATIENCE_SECONDS = 30
PROCESS_NAMES = {"postgres": ("postgres",), "redis": ("redis-", "valkey-")}


def server_processes(tag: str, server: type[Server]) -> Iterator["psutil.Process"]:
    import psutil  # not needed on the usual path

    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.name().startswith(PROCESS_NAMES[server.name]) and tag in " ".join(process.cmdline()):
                yield process


def take_over(paths: ServerPaths, server: type[Server], lock: Lock) -> None:
    """End the server's processes, if any are left, and take its lock."""
    started = time.monotonic()
    while not lock.take():
        import psutil

        waited = time.monotonic() - started
        if waited > PATIENCE_SECONDS:
            raise LonglineError(f"an earlier {server.title} still runs on {paths.data} and cannot be stopped from here")
        for process in server_processes(paths.tag(), server):
            with contextlib.suppress(psutil.Error):
                process.send_signal(server.stop_signal if waited < GRACE_SECONDS else signal.SIGKILL)
        time.sleep(0.02)


def remove_stale_files(paths: ServerPaths, server: Server) -> None:
    """Call with the server's lock. PostgreSQL would refuse to start if another process now had its old pid."""
    if isinstance(server, Postgres):
        _refuse_foreign_postgres(paths)
        (paths.cluster / "postmaster.pid").unlink(missing_ok=True)
    server.socket.unlink(missing_ok=True)
    server.socket.with_name(f"{server.socket_name}.lock").unlink(missing_ok=True)


def _refuse_foreign_postgres(paths: ServerPaths) -> None:
    """One that was started by hand holds no lock of ours, and two on one cluster would destroy it."""
    try:
        pid = int((paths.cluster / "postmaster.pid").read_bytes().partition(b"\n")[0])
    except (FileNotFoundError, ValueError):
        return
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        process = psutil.Process(abs(pid))  # negative in single-user mode
        if not process.name().startswith(("postgres", "postmaster")) or process.status() == psutil.STATUS_ZOMBIE:
            return
        if str(paths.cluster) in process.cmdline() or paths.cluster.samefile(process.cwd()):
            raise LonglineError(f"another PostgreSQL (pid {process.pid}) runs on {paths.cluster}: stop it first")
