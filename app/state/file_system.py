"""Files that are private, and files that last."""

import os
from pathlib import Path

SYNC_THREADS = 8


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


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    """Several at a time, which lets the file system commit them together."""
    from concurrent.futures import ThreadPoolExecutor  # slow to import, and needed once in a folder's life

    paths = [folder, *(path for path in folder.rglob("*") if not path.is_symlink())]
    with ThreadPoolExecutor(SYNC_THREADS) as pool:
        list(pool.map(sync, paths))
