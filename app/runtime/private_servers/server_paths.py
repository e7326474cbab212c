"""Where the servers' files are in a data folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

SUPERVISOR = "keeper"  # the stored name of its lock and its log


@dataclass(frozen=True)
class ServerPaths:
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
        for folder in (self.run, self.logs, self.postgres):
            folder.mkdir(0o700, exist_ok=True)
