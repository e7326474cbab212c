"""The supervisor: a process that runs the two servers for as long as any command holds the users' lock.

It is started in the data folder, with its `LaunchPlan` as the argument. It prints one line, `ready` or the cause of a
failure, and from then on starts again any server that dies.
"""

import contextlib
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers import leftovers, server_logs, sockets
from longline.runtime.private_servers.file_locks import Lock, pause
from longline.runtime.private_servers.identity import server_environment
from longline.runtime.private_servers.launch_plan import READY, LaunchPlan
from longline.runtime.private_servers.programs import Postgres, Redis, Server
from longline.runtime.private_servers.server_paths import SUPERVISOR, ServerPaths

CHECK_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 5.0
STOP_SECONDS = 60


def here() -> ServerPaths:
    """The working directory follows the data folder if that is renamed, and never leads to a new one in its place."""
    return ServerPaths(Path.cwd())


class SupervisedServer:
    def __init__(self, server: Server, program: str, plan: LaunchPlan) -> None:
        self.server = server
        self.program = program
        self.identity = plan.identity
        self.process: subprocess.Popen[bytes] | None = None
        self.log_offset = 0

    def launch(self) -> None:
        paths, server = here(), self.server
        with Lock(paths.lock(server.name)) as lock, open(server_logs.open_log(paths.log(server.name)), "ab") as log:
            leftovers.take_over(paths, type(server), lock)
            if not sockets.claim(server.sockets, self.identity.socket_folder_owner):
                raise LonglineError(f"cannot use {server.sockets} for the servers' sockets")
            leftovers.remove_stale_files(paths, server)
            self.log_offset = log.tell()
            self.process = subprocess.Popen(
                self.identity.command([self.program, *server.arguments(paths)], server.stop_signal),
                env=server_environment(),
                cwd="/",
                stdout=log,
                stderr=log,
                pass_fds=[lock.descriptor],
            )

    def wait_until_ready(self, finished: threading.Event) -> None:
        """There is no time limit, since recovery after a crash takes as long as it takes."""
        assert self.process is not None
        started = time.monotonic()
        while not self.server.answers():
            if (status := self.process.poll()) is not None:
                log = here().log(self.server.name)
                cause = server_logs.cause_in_log(log, self.log_offset, status)
                raise LonglineError(f"{self.server.title} did not start: {cause} (see {log})")
            pause(finished)
            finished.wait(min((time.monotonic() - started) / 20, 0.5))  # each early knock costs a line of the log

    def is_up(self) -> bool:
        return self.process is not None and self.process.poll() is None and self.server.socket.exists()

    def stop(self) -> None:
        if self.process is None:
            return
        self.process.send_signal(self.server.stop_signal)
        try:
            self.process.wait(STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.process = None
        with contextlib.suppress(OSError, LonglineError), Lock(here().lock(self.server.name)) as lock:
            leftovers.take_over(here(), type(self.server), lock)


def note(message: str) -> None:
    with contextlib.suppress(OSError):  # a full disk must not end the supervisor
        os.write(2, os.fsencode(f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} UTC {message}\n"))


def report(line: str) -> None:
    with contextlib.suppress(OSError):  # the command may be gone
        os.write(1, os.fsencode(f"{line}\n"))


def supervise(servers: list[SupervisedServer], finished: threading.Event) -> None:
    delay = CHECK_SECONDS
    while not finished.wait(delay):
        failed = False
        for supervised in servers:
            if not supervised.is_up():
                note(f"{supervised.server.title} is down; starting it again")
                try:
                    supervised.stop()
                    supervised.launch()
                    supervised.wait_until_ready(finished)
                except (OSError, LonglineError) as error:
                    note(str(error))
                    failed = True
        delay = min(delay * 2, LONGEST_RETRY_SECONDS) if failed else CHECK_SECONDS
        for name in (Postgres.name, Redis.name, SUPERVISOR):
            with contextlib.suppress(OSError):
                server_logs.trim(ServerPaths(Path()).log(name))


def wait_for_last_user(users: Lock, finished: threading.Event) -> None:
    # Kept until the supervisor ends, so a command that comes now waits and then starts a new supervisor.
    fcntl.flock(users.descriptor, fcntl.LOCK_EX)
    finished.set()


def main() -> None:
    plan = LaunchPlan.from_json(sys.argv[1])
    finished = threading.Event()
    signal.pthread_sigmask(signal.SIG_SETMASK, [])  # a mask is inherited, and the servers would inherit it too
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # From a thread, as the handler may interrupt code that holds the event's own lock.
        signal.signal(number, lambda *_: threading.Thread(target=finished.set).start())
    threading.Thread(target=wait_for_last_user, args=[Lock(here().lock("users")), finished], daemon=True).start()
    folder = Path(plan.sockets)
    servers = [
        SupervisedServer(Postgres(folder), plan.postgres, plan),
        SupervisedServer(Redis(folder), plan.redis, plan),
    ]
    try:
        for supervised in servers:
            supervised.launch()
        for supervised in servers:
            supervised.wait_until_ready(finished)
        report(READY)
        supervise(servers, finished)
    except (OSError, LonglineError) as error:
        note(str(error))
        report(str(error))
    finally:
        for supervised in servers:
            supervised.stop()
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main()
