"""A copy of a new, empty cluster in the user's cache. Unpacking it takes a fraction of initdb's time.

It is only a short cut: whatever is wrong with it, or with the cache, the caller runs initdb instead.
"""

import contextlib
import hashlib
import zipfile
from collections.abc import Sequence
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers.download_cache import cache_folder
from longline.runtime.private_servers.file_locks import Lock


def _archive(postgres: Path) -> Path:
    return cache_folder() / f"blank-{hashlib.sha256(bytes(postgres)).hexdigest()[:12]}.zip"


def _fingerprint(postgres: Path, options: Sequence[str]) -> bytes:
    """Changes when PostgreSQL is upgraded in place."""
    status = postgres.stat()
    return repr((status.st_size, status.st_mtime_ns, *options)).encode()


def unpack(postgres: Path, options: Sequence[str], folder: Path) -> bool:
    """On False, `folder` may hold a part of the cluster."""
    try:
        with zipfile.ZipFile(_archive(postgres)) as archive:
            if archive.comment != _fingerprint(postgres, options):
                return False
            folder.mkdir(0o700)
            archive.extractall(folder)  # checks each file's CRC
    except (OSError, EOFError, zipfile.BadZipFile, LonglineError):
        return False
    return True


def keep(postgres: Path, options: Sequence[str], folder: Path) -> None:
    with contextlib.suppress(OSError, LonglineError):
        path = _archive(postgres)
        path.parent.mkdir(parents=True, exist_ok=True)
        with Lock(path.with_suffix(".lock")) as lock:
            if not lock.take():
                return
            part = path.with_suffix(".part")
            try:
                with zipfile.ZipFile(part, "w", strict_timestamps=False) as archive:
                    archive.comment = _fingerprint(postgres, options)
                    for member in sorted(folder.rglob("*")):
                        archive.write(member, member.relative_to(folder))
                part.rename(path)
            finally:
                part.unlink(missing_ok=True)
