"""Starts and stops the processes of a command: workers, beat, Flower and the HTTP endpoint."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from longline.errors import LonglineError
from longline.runtime.servers import Servers
from longline.servers.locks import Lock

_QUIET = ("--without-mingle", "--without-gossip", "--loglevel=WARNING")
_MAX_LOG_BYTES = 10_000_000


class Child:
    """A process in a process group of its own, which ends when this process does."""

    def __init__(
        self, servers: Servers, arguments: Sequence[str], log: Path | None, inherit: Sequence[int] = ()
    ) -> None:
        self.log = log
        self._started_at = time.monotonic()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("CELERY_", "FLOWER_"))}
        environment |= {
            "LONGLINE_DATA": servers.local.settings.data,
            "LONGLINE_DATABASE_URL": servers.database_url,
            "LONGLINE_REDIS_URL": servers.redis_url,
            "C_FORCE_ROOT": "1",
            "FLOWER_UNAUTHENTICATED_API": "true",
            "OPENBLAS_NUM_THREADS": "1",  # we do no linear algebra, and idle threads cost start-up time
            # glibc would hand each visit's megabytes back to the system, and fault them in again for the next.
            "MALLOC_MMAP_THRESHOLD_": "8000000",
            "MALLOC_TRIM_THRESHOLD_": "32000000",
        }
        lifeline, self._lifeline = os.pipe()
        with ExitStack() as stack:
            stack.callback(os.close, lifeline)
            output = stack.enter_context(open(_rotated(log), "ab")) if log else sys.stderr
            # -P keeps the user's own app.py or celery.py, in the current folder, off the import path.
            command = [sys.executable, "-P", "-m", "longline.runtime.child", str(lifeline)]
            self._process = subprocess.Popen(
                [*command, *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lifeline, *inherit],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def failed_within(self, seconds: float) -> bool:
        """Whether it ended by itself, and not by a signal, this soon after its start."""
        return (self._process.poll() or 0) > 0 and time.monotonic() - self._started_at < seconds

    def last_words(self) -> str:
        ending = f"exit code {self._process.returncode}"
        if self.log is None:
            return ending
        lines = self.log.read_bytes()[-2000:].decode(errors="replace").strip().splitlines()
        return f"{lines[-1] if lines else ending} (see {self.log})"

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        """Loses nothing: whatever a worker had not committed is done again."""
        if self._lifeline >= 0:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            os.close(self._lifeline)
            self._lifeline = -1


def worker_name(role: str) -> str:
    return f"{role}-{uuid.uuid4().hex[:6]}@{socket.gethostname()}"


def start_fetch_worker(servers: Servers, name: str, log: Path | None, events: bool = False) -> Child:
    arguments = ["worker", "--pool=gevent", f"--hostname={name}", *_QUIET, *(["-E"] if events else [])]
    if not servers.private:
        return Child(servers, arguments, log)
    with fetchers_lock(servers) as lock:  # the worker inherits this share, and holds it for as long as it lives
        while not lock.take(shared=True):
            time.sleep(0.01)
        return Child(servers, arguments, log, inherit=[lock.descriptor])


def start_process_worker(servers: Servers, queues: Sequence[str], log: Path | None, events: bool = False) -> Child:
    arguments = ["worker", "--pool=prefork", f"--hostname={worker_name('process')}", f"--queues={','.join(queues)}"]
    return Child(servers, [*arguments, *_QUIET, *(["-E"] if events else [])], log)


def start_beat(servers: Servers, log: Path | None) -> Child:
    return Child(servers, ["beat", "--loglevel=WARNING"], log)


def start_endpoint(servers: Servers, listener: socket.socket, log: Path) -> Child:
    return Child(servers, ["serve", str(listener.fileno())], log, inherit=[listener.fileno()])


def fetchers_lock(servers: Servers) -> Lock:
    """Whoever has this lock to itself knows that no fetch worker of the data folder is alive."""
    return Lock(servers.local.settings.data_path / "run" / "fetchers.lock")


def start_flower(servers: Servers, port: int, log: Path | None) -> Child:
    """Read-only and on loopback, as it has no password."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError as error:
            raise LonglineError(f"Flower cannot use port {port}: {error.strerror}; set flower_port") from None
    options = ["--address=127.0.0.1", f"--port={port}", "--read_only", f"--conf={os.devnull}", "--logging=warning"]
    return Child(servers, ["flower", *options], log)


def _rotated(log: Path) -> Path:
    log.parent.mkdir(parents=True, exist_ok=True)
    if log.exists() and log.stat().st_size > _MAX_LOG_BYTES:
        log.replace(log.with_suffix(".old"))
    return log
