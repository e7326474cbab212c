"""Where the servers' files are in a data folder."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Layout:
    data: Path

    @property
    def postgres(self) -> Path:
        """Closed to others, so it guards the cluster even when that belongs to a shared service account."""
        return self.data / "postgres"

    @property
    def cluster(self) -> Path:
        return self.postgres / "cluster"

    @property
    def unfinished_cluster(self) -> Path:
        return self.postgres / "unfinished"

    @property
    def run(self) -> Path:
        return self.data / "run"

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    @property
    def sockets_note(self) -> Path:
        return self.run / "servers-sockets"

    def lock(self, name: str) -> Path:
        return self.run / f"servers-{name}.lock"

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def tag(self) -> str:
        """A name for this very folder: it survives a rename, and a copy has another."""
        status = self.data.stat()
        return "longline-" + hashlib.sha256(f"{status.st_dev}:{status.st_ino}".encode()).hexdigest()[:12]

    def create(self) -> None:
        self.data.mkdir(parents=True, exist_ok=True)
        for folder, mode in ((self.run, 0o700), (self.logs, 0o700), (self.postgres, 0o700)):
            folder.mkdir(mode, exist_ok=True)


def open_private(path: Path, flags: int) -> int:
    """Open or create a file for its owner alone. What root makes in a user's folder stays usable by that user."""
    descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    if os.geteuid() == 0:
        folder = path.parent.stat()
        if folder.st_uid != os.fstat(descriptor).st_uid:
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
    return descriptor


def write_private(path: Path, text: str) -> None:
    """Write only what differs, so that a usual start needs no free space."""
    with open(open_private(path, os.O_RDWR), "r+b") as file:
        if file.read() != os.fsencode(text):
            file.seek(0)
            file.write(os.fsencode(text))
            file.truncate()
