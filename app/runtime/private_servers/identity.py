"""Who the servers run as. PostgreSQL refuses root, yet root's folders are often closed to everybody else."""

import contextlib
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from longline.core.errors import LonglineError
from longline.runtime.private_servers.server_paths import ServerPaths

Method = Literal["same", "namespace", "capability", "switch"]

# Best first. Containers often forbid namespaces.
ROOT_METHODS: tuple[Method, ...] = ("namespace", "capability", "switch") if sys.platform == "linux" else ("switch",)
SERVICE_ACCOUNTS = ("postgres", "nobody", "daemon")


@dataclass(frozen=True)
class Identity:
    """A method of `launch.py`, and the user that it makes the server appear as."""

    method: Method
    uid: int
    gid: int

    @property
    def file_owner(self) -> int:
        return os.geteuid() if self.method in ("same", "namespace") else self.uid

    @property
    def socket_folder_owner(self) -> int:
        """Root keeps the folder, and so shuts out the account's other processes, if the server can write there."""
        return 0 if self.method == "capability" else self.file_owner

    def command(self, program: Sequence[str | Path], death_signal: signal.Signals = signal.SIGKILL) -> list[str]:
        """The command for a direct child. On Linux it gets `death_signal` if the thread that started it dies."""
        launcher = (sys.executable, "-I", "-S", Path(__file__).with_name("launch.py"))
        return [*map(str, (*launcher, self.method, self.uid, self.gid, os.getpid(), int(death_signal), *program))]


def server_environment() -> dict[str, str]:
    """The user's PG* variables and locale are meant for other servers."""
    return {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {
        "LC_ALL": "C",
        "TZ": "UTC",
    }


def choose_identity(paths: ServerPaths, programs: Sequence[Path]) -> Identity:
    """The first identity that can enter the data folder and run `programs`."""
    for identity in _candidates(paths):
        if identity.method == "same" or _can_reach(identity, paths.data, programs):
            return identity
    places = ", ".join(dict.fromkeys(map(str, [paths.data, *(program.parent for program in programs)])))
    raise LonglineError(
        f"PostgreSQL refuses to run as root, and no other user can reach all of {places}:"
        " run as an ordinary user, or put --data and XDG_CACHE_HOME where others may enter"
    )


def _candidates(paths: ServerPaths) -> Iterator[Identity]:
    if os.geteuid() != 0:
        try:
            pwd.getpwuid(os.geteuid())
        except KeyError:  # initdb insists on a user with a name, which a container's may lack
            yield Identity("namespace", *_service_account())
        yield Identity("same", os.geteuid(), os.getegid())
        return
    status = paths.postgres.stat()
    if status.st_uid != 0:  # a user's corpus opened with sudo must stay that user's
        for method in reversed(ROOT_METHODS):
            if method != "namespace":
                yield Identity(method, status.st_uid, status.st_gid)
        return
    for method in ROOT_METHODS:
        yield Identity(method, *_service_account())


def _service_account() -> tuple[int, int]:
    for name in SERVICE_ACCOUNTS:
        with contextlib.suppress(KeyError):
            account = pwd.getpwnam(name)
            return account.pw_uid, account.pw_gid
    raise LonglineError("PostgreSQL needs a named user other than root, and this system has none: add the user nobody")


def _can_reach(identity: Identity, data: Path, programs: Sequence[Path]) -> bool:
    script = 'cd "$0" && for program; do test -x "$program" || exit; done'
    command = identity.command(["/bin/sh", "-c", script, data, *programs])
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, process_group=0).returncode == 0


def hand_over(paths: ServerPaths, identity: Identity) -> None:
    """Give the cluster to the identity. It is another's after a copy, or a move to a host with other methods."""
    if os.geteuid() != 0:
        return
    owner = identity.file_owner
    if identity.method == "switch":
        os.chown(paths.postgres, owner, identity.gid)
    if paths.cluster.exists() and paths.cluster.stat().st_uid != owner:
        # The top folder comes last, so an interrupted hand-over is done again.
        for _, folders, files, descriptor in os.fwalk(paths.cluster.resolve(), topdown=False):
            for name in folders + files:
                os.chown(name, owner, -1, dir_fd=descriptor, follow_symlinks=False)
        os.chown(paths.cluster, owner, -1)
