"""Finding the servers' programs: installed ones first, then conda-forge's in the user's cache."""

import glob
import os
import re
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers.download_cache import Package, cached_programs
from longline.runtime.private_servers.identity import server_environment

OLDEST_POSTGRES = 14
DOWNLOADED_POSTGRES = 18
OLDEST_REDIS = (6, 2)
REDIS_PACKAGE = Package("Redis", "redis-server 8.*", "redis-8", "redis-server")

# Packages that keep their programs off PATH, or whose folders a service's PATH lacks.
POSTGRES_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/usr/lib/postgresql[0-9]*/bin",
    "/usr/libexec/postgresql[0-9]*",
    "/usr/local/pgsql/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
    "/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
    "/opt/local/lib/postgresql*/bin",
    "/Applications/Postgres.app/Contents/Versions/*/bin",
    "/Library/PostgreSQL/*/bin",
)
REDIS_FOLDERS = ("/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", "/opt/local/bin")


def find_postgres(major: int | None, notify: Callable[[str], None], cancelled: threading.Event) -> Path:
    """The `postgres` program of that major version, or of any that will do; `initdb` is beside it."""
    for program in _installed(["postgres"], POSTGRES_FOLDERS):
        if os.access(program.with_name("initdb"), os.X_OK):
            found = _version(program)[0]
            if found == major or (major is None and found >= OLDEST_POSTGRES):
                return program
    wanted = major or DOWNLOADED_POSTGRES
    package = Package(f"PostgreSQL {wanted}", f"postgresql {wanted}.*", f"postgresql-{wanted}", "postgres")
    try:
        return cached_programs(package, notify, cancelled) / package.program
    except LonglineError as error:
        if major is None or cancelled.is_set():
            raise
        raise LonglineError(f"this data folder needs PostgreSQL {major}, which made it; {error}") from error


def find_redis(notify: Callable[[str], None], cancelled: threading.Event) -> Path:
    for program in _installed(["redis-server", "valkey-server"], REDIS_FOLDERS):
        if _version(program) >= OLDEST_REDIS:
            return program
    return cached_programs(REDIS_PACKAGE, notify, cancelled) / REDIS_PACKAGE.program


def _installed(names: Sequence[str], patterns: Sequence[str]) -> Iterator[Path]:
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    for pattern in patterns:
        folders += sorted(glob.glob(pattern), key=lambda path: [*map(int, re.findall(r"\d+", path))], reverse=True)
    for folder in dict.fromkeys(folders):
        for name in names:
            if os.access(program := Path(folder, name), os.X_OK):
                # initdb is beside the real postgres, while Debian's Redis acts on the name that it is called by.
                yield program.resolve() if name == "postgres" else program


def _version(program: Path) -> tuple[int, int]:
    """(0, 0) for a program that does not run."""
    try:
        answer = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=20,
            env=server_environment(),
            process_group=0,
        )
    except (OSError, subprocess.TimeoutExpired):
        return 0, 0
    match = re.search(rb"(?:\(PostgreSQL\) | v=)(\d+)(?:\.(\d+))?", answer.stdout)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)
