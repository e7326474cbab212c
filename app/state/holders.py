"""Names the process that holds a lease, so that others on its machine can tell for certain that it has died."""

import os
import socket
from functools import cache
from pathlib import Path

import psutil


def this_process() -> str:
    return f"{_process_table() or 'unknown'}/{os.getpid()}"


def has_died(holder: str) -> bool:
    """False also if there is no telling: it is on another machine or in another container, or its id is used again."""
    table, _, process = holder.rpartition("/")
    return table == _process_table() and not psutil.pid_exists(int(process))


@cache
def _process_table() -> str | None:
    """A process id means one process only within one boot and one namespace. Only Linux names those."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()}/{boot}/{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return None
