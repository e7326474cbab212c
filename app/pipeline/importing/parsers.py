"""The processes that parse for an import, as it sees them. Each is started when it is first needed."""

import math
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from longline.core.errors import LonglineError
from longline.core.parse_results import PageResult
from longline.pipeline.importing import parser_process
from longline.pipeline.importing.parser_process import Unparsed

_LEAST_SHARE = 10  # pages that are worth a further process
_PARSERS = 2  # the fast one, and Beautiful Soup
_GRACE_SECONDS = 5


class Parsers:
    """They stay for further imports, and threads take turns at them."""

    def __init__(self) -> None:
        self._processes: list[_Process] = []
        self._turn = threading.Lock()

    def parse(self, pages: Sequence[Unparsed]) -> list[PageResult]:
        most = (pages[0].settings.parse_processes or os.cpu_count() or 1) if pages else 0
        count = min(most, math.ceil(len(pages) / _LEAST_SHARE))
        with self._turn, ExitStack() as on_failure:
            on_failure.callback(self.close)  # an answer that is still to come must not be taken for the next
            self._processes += [_Process() for _ in range(count - len(self._processes))]
            shares = {process: pages[place::count] for place, process in enumerate(self._processes[:count])}
            for process in shares:
                process.start()
            for process, share in shares.items():
                process.send(share, 0)
            parsed = {
                one.target.id: one
                for process, share in shares.items()
                for one in process.receive() or [process.parse_alone(page) for page in share]
            }
            on_failure.pop_all()
        return [parsed[page.result.target.id] for page in pages]

    def close(self) -> None:
        for process in self._processes:
            process.stop()


class _Process:
    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def start(self) -> Connection:
        self._running = self._running or _start()
        return self._running[1]

    def send(self, pages: Sequence[Unparsed], crashes: int) -> None:
        with suppress(ConnectionError):  # `receive` finds out
            self.start().send((pages, crashes))

    def receive(self) -> list[PageResult] | None:
        """None if it died."""
        assert self._running
        try:
            answer: list[PageResult] | str = self._running[1].recv()
        except (EOFError, OSError):
            self.stop()
            return None
        if isinstance(answer, str):
            raise LonglineError(answer)
        return answer

    def parse_alone(self, page: Unparsed) -> PageResult:
        """With all parsers counted out, it comes back as a page that none could read."""
        for crashes in range(_PARSERS + 1):
            self.send([page], crashes)
            if parsed := self.receive():
                return parsed[0]
        raise LonglineError(f"the process that parses keeps dying, last on {page.result.target.url}")

    def stop(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            connection.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_GRACE_SECONDS)
            process.kill()
            process.wait()


def _start() -> tuple[subprocess.Popen[bytes], Connection]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        # -P keeps the user's own app.py off the import path.
        command = [sys.executable, "-P", "-m", parser_process.__name__, str(theirs.fileno())]
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()], env=environment
        )
        ours.setblocking(True)  # whatever default timeout the program has set
        return process, Connection(ours.detach())
