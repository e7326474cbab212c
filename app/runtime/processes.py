"""A command's child process, and the locks by which a data folder knows of its workers."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.runtime.logs import message_in
from longline.runtime.private_servers.file_locks import Lock
from longline.runtime.private_servers.server_logs import trim
from longline.runtime.servers import Servers
from longline.runtime.spares import start_spare


class Child:
    """A process in a process group of its own, which ends when this process does."""

    def __init__(
        self,
        servers: Servers,
        arguments: Sequence[str],
        log: Path | None,
        inherit: Sequence[int] = (),
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self.log = log
        self._started_at = time.monotonic()
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("CELERY_", "FLOWER_"))}
        environment |= {
            "LONGLINE_DATA": servers.local.settings.data,
            "LONGLINE_DATABASE_URL": servers.database_url,
            "LONGLINE_REDIS_URL": servers.redis_url,
            "C_FORCE_ROOT": "1",
            "OPENBLAS_NUM_THREADS": "1",  # we do no linear algebra, and idle threads cost start-up time
            **(variables or {}),
        }
        if log:
            log.parent.mkdir(parents=True, exist_ok=True)
        read_end, self._write_end = os.pipe()  # the child exits when the write end closes
        with ExitStack() as stack:
            stack.callback(os.close, read_end)
            stack.push(lambda failure, *_: os.close(self._write_end) if failure else None)  # it is tried each second
            output = stack.enter_context(open(log, "ab")) if log else sys.stderr
            descriptors = [read_end, *inherit]
            # gevent must patch the standard library before anything else is imported.
            spare = "--pool=gevent" not in arguments and start_spare(
                arguments, environment, output.fileno(), descriptors
            )
            self._process = spare or subprocess.Popen(
                # -P keeps the user's own app.py or celery.py, in the current folder, off the import path.
                [sys.executable, "-P", "-m", "longline.cli.child_process", ",".join(map(str, descriptors)), *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,  # only Celery's shutdown notice goes there, which is no log line
                stderr=output,
                pass_fds=descriptors,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def age(self) -> float:
        return time.monotonic() - self._started_at

    @property
    def failed(self) -> bool:
        """Whether it ended by itself, with an error."""
        return (self._process.poll() or 0) > 0

    def exit_cause(self) -> str:
        code = self._process.poll() or 0
        ending = f"signal {-code}" if code < 0 else f"exit code {code}"
        if self.log is None or not self.failed:
            return ending
        last = self.log.read_bytes().rstrip().rpartition(b"\n")[2].decode(errors="replace")
        return f"{one_line(message_in(last), 1000) or ending} (see {self.log})"

    def trim_log(self) -> None:
        if self.log:
            with suppress(OSError):
                trim(self.log)

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def wait(self) -> None:
        """Raises unless it has done its job."""
        try:
            if self._process.wait():
                raise LonglineError(f"a process has ended with {self.exit_cause()}")
        finally:
            self.kill()

    def kill(self) -> None:
        """Loses nothing: whatever a worker had not committed is done again."""
        if self._write_end >= 0:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            os.close(self._write_end)
            self._write_end = -1


def runner_lock(servers: Servers) -> Lock:
    """Held by the command whose workers the other commands on a data folder use."""
    return Lock(servers.local.settings.data_path / "run" / "runner.lock")


def fetchers_lock(servers: Servers) -> Lock:
    """Whoever has this lock to itself knows that no fetch worker of the data folder is alive."""
    return Lock(servers.local.settings.data_path / "run" / "fetchers.lock")


def share_fetchers_lock(servers: Servers) -> Lock | None:
    """A fetch worker of a data folder holds a share for as long as it lives."""
    if not servers.private:
        return None
    lock = fetchers_lock(servers)
    while not lock.take(shared=True):
        time.sleep(0.01)
    return lock
