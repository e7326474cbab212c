"""Running Longline's own modules, and other short jobs, as child processes."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from longline.core.errors import LonglineError


def module_command(module: str, *arguments: str | Path) -> list[str]:
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def module_environment() -> dict[str, str]:
    """The child finds Longline where this process did, even if that took a change to `sys.path`."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path if path)}


def run_job(
    command: Sequence[str], environment: Mapping[str, str], lock: int, cancelled: threading.Event
) -> tuple[int, str]:
    """Exit status and output. The job holds `lock` too, so nobody redoes its work while it outlives this process."""
    with subprocess.Popen(
        command,
        env=environment,
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        pass_fds=[lock],
        start_new_session=True,
    ) as job:
        try:
            while not cancelled.is_set():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, _ = job.communicate(timeout=0.05)
                    return job.returncode, output.decode(errors="replace")
            raise LonglineError("the private servers were closed while they started")
        finally:
            if job.poll() is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(job.pid, signal.SIGKILL)
