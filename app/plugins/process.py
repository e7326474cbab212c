"""The process that runs plug-ins, as its parent sees it: it answers in time and within its memory, or is killed."""

import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from longline.core.errors import LonglineError, UsageError
from longline.plugins.wire_format import LENGTH, CallRequest, LoadRequest, PluginAnswer, framed

if TYPE_CHECKING:
    import psutil  # slow to import, and most commands run no plug-in

_PROGRAM = "longline.plugins.host"
_POLL_SECONDS = 0.2
_GRACE_SECONDS = 2.0  # its own alarm comes first, and shows in the log where the plug-in was
_SEND_SECONDS = 60.0
_decode = msgspec.msgpack.Decoder(PluginAnswer).decode


class ProcessDied(Exception):
    """The message says how."""


class HostProcess:
    def __init__(self) -> None:
        if getattr(getattr(sys.modules["__main__"], "__spec__", None), "name", None) == _PROGRAM:
            raise UsageError('loading it starts a crawl: put that under `if __name__ == "__main__":`')
        self._socket, theirs = socket.socketpair()
        self._received = bytearray()
        self._checked_at = time.monotonic()
        self._descendants: list[psutil.Process] = []
        with theirs:
            # -P keeps the user's own app.py off the front of the import path. What plug-ins print goes to the log.
            command = [sys.executable, "-P", "-u", "-m", _PROGRAM, str(theirs.fileno())]
            try:
                self._process = subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=2, pass_fds=[theirs.fileno()]
                )
            except OSError as error:
                self._socket.close()
                raise LonglineError(f"cannot start a process for plug-ins: {error.strerror}") from None

    def is_healthy(self, max_bytes: int) -> bool:
        """False if it has died while idle, or has slowly grown too large."""
        if time.monotonic() - self._checked_at < _POLL_SECONDS:
            return True
        self._checked_at = time.monotonic()
        return self._process.poll() is None and self._memory() <= max_bytes

    def send(self, request: LoadRequest | CallRequest) -> None:
        self._socket.settimeout(_SEND_SECONDS)
        with suppress(OSError):  # `receive` finds out why
            self._socket.sendall(framed(request))
        self._socket.settimeout(_POLL_SECONDS)

    def receive(self, deadline: float, max_bytes: int, waiting: Callable[[], None]) -> PluginAnswer:
        """The next answer. Raises ProcessDied."""
        give_up_at = time.monotonic() + deadline + _GRACE_SECONDS
        while (answer := self._take_answer()) is None:
            waiting()
            try:
                piece = self._socket.recv(1 << 18)
            except TimeoutError:
                if self._process.poll() is not None:  # a child of its own may be holding the socket open
                    raise ProcessDied(self._exit_cause(deadline)) from None
                self._note_descendants()
                if self._memory() > max_bytes:
                    raise ProcessDied(f"took more than {max_bytes:,} bytes of memory (max_plugin_bytes)") from None
                if time.monotonic() > give_up_at:
                    raise ProcessDied(_too_slow(deadline)) from None
                continue
            except OSError:
                piece = b""
            if not piece:
                raise ProcessDied(self._exit_cause(deadline))
            self._received += piece
        return answer

    def stop(self, *, gently: bool = False) -> None:
        """`gently` lets plug-ins flush their files. The programs that they have started end with them."""
        import psutil

        self._note_descendants()
        self._socket.close()
        if gently:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_SECONDS)
        self._process.kill()
        self._process.wait()
        for process in self._descendants:
            with suppress(psutil.Error):
                process.kill()

    def _note_descendants(self) -> None:
        """While it lives, as orphans cannot be traced. It stays in its worker's group, to be killed with that."""
        import psutil

        with suppress(psutil.Error):
            if self._process.poll() is None:
                children = psutil.Process(self._process.pid).children(recursive=True)
                self._descendants = list({*children, *(known for known in self._descendants if known.is_running())})

    def _take_answer(self) -> PluginAnswer | None:
        if len(self._received) < LENGTH.size:
            return None
        end = LENGTH.size + LENGTH.unpack_from(self._received)[0]
        if len(self._received) < end:
            return None
        message = self._received[LENGTH.size : end]
        del self._received[:end]
        try:
            return _decode(message)
        except msgspec.DecodeError:
            raise ProcessDied("wrote to a descriptor that is not its own") from None

    def _memory(self) -> int:
        import psutil

        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def _exit_cause(self, deadline: float) -> str:
        try:
            code = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "closed a descriptor that is not its own"
        if code == -signal.SIGALRM:
            return _too_slow(deadline)
        return f"crashed ({signal.strsignal(-code)})" if code < 0 else f"ended its process with exit code {code}"


def _too_slow(deadline: float) -> str:
    return f"ran for more than {deadline:g} s (plugin_deadline)"
