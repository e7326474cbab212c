"""The user's cache of downloaded servers."""

import os
import shutil
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers.children import module_command, module_environment, run_job
from longline.runtime.private_servers.file_locks import Lock
from longline.runtime.private_servers.server_logs import cause_in
from longline.state.file_system import sync_tree


@dataclass(frozen=True)
class Package:
    title: str
    spec: str  # or several, parted by semicolons
    folder: str
    program: str
    channel: str = "conda-forge"


def cache_folder() -> Path:
    if os.path.isabs(chosen := os.environ.get("XDG_CACHE_HOME", "")):
        return Path(chosen, "longline", "servers")
    home = os.path.expanduser("~")
    if os.geteuid() == 0 and os.path.isdir(home) and os.stat(home).st_uid != 0:
        home = os.path.expanduser("~root")  # sudo may keep HOME, and root's files there would lock its owner out
    if not os.path.isabs(home):
        raise LonglineError("this user has no home folder to keep the servers' programs in: set XDG_CACHE_HOME")
    return Path(home, "Library/Caches" if sys.platform == "darwin" else ".cache", "longline", "servers")


def cached_programs(package: Package, notify: Callable[[str], None], cancelled: threading.Event) -> Path:
    """The package's folder of programs, downloaded if need be."""
    cache = cache_folder()
    try:
        prefix = cache.resolve() / package.folder
        if not _is_complete(prefix, package):
            cache.mkdir(parents=True, exist_ok=True)
            with Lock(cache / f"{package.folder}.lock") as lock:
                if not lock.take():
                    notify(f"Waiting for another command that is downloading {package.title}")
                    lock.wait(cancelled)
                if not _is_complete(prefix, package):
                    notify(f"Downloading {package.title} from {package.channel} into {cache} (once)")
                    _install(package, prefix, lock, cancelled)
    except OSError as error:
        raise LonglineError(
            f"cannot keep {package.title} in {cache}: {error.strerror}; set XDG_CACHE_HOME to a writable folder"
        ) from error
    return prefix / "bin"


def _is_complete(prefix: Path, package: Package) -> bool:
    # The programs have their own path written into them, so a cache that was moved is of no use.
    try:
        return (prefix / "complete").read_bytes() == bytes(prefix) and (prefix / "bin" / package.program).exists()
    except FileNotFoundError:
        return False


def _install(package: Package, prefix: Path, lock: Lock, cancelled: threading.Event) -> None:
    scratch = prefix.with_name(f"{prefix.name}.download")
    for leftover in (prefix, scratch):
        if leftover.exists():
            shutil.rmtree(leftover)
    try:
        command = module_command(
            "longline.runtime.private_servers.conda_install", package.channel, package.spec, prefix, scratch
        )
        status, output = run_job(command, module_environment(), lock.descriptor, cancelled)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    if status != 0:
        shutil.rmtree(prefix, ignore_errors=True)
        raise LonglineError(
            f"cannot download {package.title} from {package.channel} ({cause_in(output, status)}):"
            f" install it and put `{package.program}` on PATH, or try again"
        )
    sync_tree(prefix)  # the mark must not reach the disk before the files that it vouches for
    (prefix / "complete").write_bytes(bytes(prefix))
