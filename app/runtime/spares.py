"""Processes that a command forks as it starts, to become its children later. They share its libraries' memory.

They are forked before the command has opened anything or loaded any of the user's code, so they inherit neither.
"""

import gc
import json
import os
import signal
import socket
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_MOST_DESCRIPTORS = 8
_waiting: list["Spare"] = []


class Spare:
    """The command's side. It has what `Child` needs of `subprocess.Popen`."""

    def __init__(self, pid: int, line: socket.socket) -> None:
        self.pid = pid
        self.returncode: int | None = None
        self.line = line

    def poll(self, options: int = os.WNOHANG) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, options))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode

    def wait(self) -> int | None:
        return self.poll(0)

    def terminate(self) -> None:
        if self.poll() is None:
            os.kill(self.pid, signal.SIGTERM)


def keep_titles() -> None:
    """Before Celery is imported: given this library, it would hide its processes' arguments from `ps`."""
    sys.modules["setproctitle"] = None  # type: ignore[assignment]


def fork_spares(count: int) -> list[int] | None:
    """None in the command. In a spare it returns once that is wanted, with `sys.argv` set, and gives descriptors."""
    if not (count and sys.platform == "linux" and _is_only_thread()):
        return None
    gc.freeze()  # the collector would write to every object, and so copy it
    for _ in range(count):
        try:
            ours, theirs = socket.socketpair()
            pid = os.fork()
        except OSError:  # starting the child itself will say what is lacking
            break
        if not pid:
            for line in (ours, *(spare.line for spare in _waiting)):
                line.close()
            _waiting.clear()
            return _await_order(theirs)
        theirs.close()
        _waiting.append(Spare(pid, ours))
    return None


def start_spare(
    arguments: Sequence[str], environment: Mapping[str, str], output: int, descriptors: Sequence[int]
) -> Spare | None:
    """None if there is none left."""
    while _waiting:
        spare = _waiting.pop()
        with spare.line as line, suppress(ConnectionError):
            socket.send_fds(line, [b"\n"], [output, *descriptors])
            line.sendall(json.dumps([arguments, environment]).encode())
            return spare
        spare.wait()  # somebody has killed it
    return None


def _is_only_thread() -> bool:
    with suppress(OSError):
        return len(list(Path("/proc/self/task").iterdir())) == 1
    return False


def _await_order(line: socket.socket) -> list[int]:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with open(os.devnull, "r+b") as nothing:  # whoever reads the command's output must not wait for a spare
        for standard in range(3):
            os.dup2(nothing.fileno(), standard)
    os.closerange(3, line.fileno())  # whatever else the command was started with
    os.closerange(line.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    _, descriptors, _, _ = socket.recv_fds(line, 1, _MOST_DESCRIPTORS)
    if not descriptors:  # the command has ended
        os._exit(0)
    with line, line.makefile("rb") as rest:
        sys.argv[1:], environment = json.load(rest)
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.dup2(descriptors[0], 2)
    os.close(descriptors[0])
    _show_as(" ".join([sys.executable, "-m", "longline.cli.child_process", *sys.argv[1:]]))
    os.environ.clear()
    os.environ.update(environment)
    if not sys.flags.safe_path:
        del sys.path[0]  # as `-P` would
    gc.enable()
    return descriptors[1:]


def _show_as(title: str) -> None:
    """It finds its place by the environment, which must still be the first one."""
    sys.modules.pop("setproctitle", None)
    from setproctitle import getthreadtitle, setproctitle, setthreadtitle

    name = getthreadtitle()
    # Psutil splits a title into its words only if no room is left after it.
    setproctitle(title.ljust(len(Path("/proc/self/cmdline").read_bytes())))
    setthreadtitle(name)
