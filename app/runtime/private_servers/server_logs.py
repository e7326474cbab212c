"""The servers' log files, and what they say about a failure."""

import os
import re
import shutil
import signal
from pathlib import Path

from longline.state.file_system import open_private

LARGEST_LOG = 10_000_000
LONGEST_CAUSE = 300
NEARLY_FULL = 1_000_000
FAILURE = re.compile(
    r"(?:FATAL|PANIC|error): +(.+)"
    r"|LOG: +((?:invalid value for|unrecognized configuration) parameter .+|syntax error in file .+)"
    r"|# (Failed .+)"  # Redis
)
# Clients that knock too early cause these; they are not why a server failed.
HARMLESS = "the database system is"


def open_log(path: Path) -> int:
    return open_private(path, os.O_WRONLY | os.O_APPEND)


def trim(path: Path) -> None:
    """Move a long log's text to NAME.1. The file itself stays, as the server has it open."""
    if path.stat().st_size > LARGEST_LOG:
        with path.open("r+b") as log, open(open_private(Path(f"{path}.1"), os.O_WRONLY | os.O_TRUNC), "wb") as older:
            shutil.copyfileobj(log, older)
            log.truncate(0)


def cause_in(output: str, status: int) -> str:
    """One line that says why a program ended."""
    lines = [line.strip() for line in output.splitlines() if line.strip() and HARMLESS not in line]
    for line in lines:
        if match := FAILURE.search(line):
            return (match[1] or match[2] or match[3])[:LONGEST_CAUSE]
    if status < 0:
        return f"ended by signal {-status}, {signal.strsignal(-status)}"
    return lines[-1][:LONGEST_CAUSE] if lines else f"exit status {status}"


def cause_in_log(path: Path, offset: int, status: int) -> str:
    if shutil.disk_usage(path).free < NEARLY_FULL:  # then the log could not take the message either
        return "No space left on device"
    with path.open("rb") as log:
        log.seek(offset)
        return cause_in(log.read().decode(errors="replace"), status)
