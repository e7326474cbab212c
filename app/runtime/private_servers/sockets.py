"""The folder of the servers' Unix sockets.

It is outside the data folder, whose path may be too long for a socket, may hold characters that the clients' URL
parsers disagree on, or may be on a file system that has no sockets.
"""

import contextlib
import os
import re
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from longline.core.errors import LonglineError
from longline.runtime.private_servers.server_paths import ServerPaths
from longline.state.file_system import write_private

# A socket's whole path ends at 103 bytes on macOS.
USABLE_PARENT = re.compile(r"/[A-Za-z0-9_./+-]{0,55}")


def noted_folder(paths: ServerPaths) -> Path:
    return Path(os.fsdecode(paths.sockets_note.read_bytes()))


def choose_folder(paths: ServerPaths, owner: int) -> Path:
    """Make the folder and note it for other commands. A data folder gets the same one each time if it can."""
    for folder in _candidates(paths):
        if claim(folder, owner):
            write_private(paths.sockets_note, str(folder))
            return folder
    raise LonglineError("cannot make a folder for the servers' sockets in /tmp: set TMPDIR to a short, writable path")


def _candidates(paths: ServerPaths) -> Iterator[Path]:
    tag = paths.tag()
    with contextlib.suppress(FileNotFoundError):
        if (noted := noted_folder(paths)).name.startswith(tag):
            yield noted
    for parent in ("/tmp", os.environ.get("TMPDIR", ""), os.environ.get("XDG_RUNTIME_DIR", "")):
        if USABLE_PARENT.fullmatch(parent):
            yield Path(parent, tag)
            with contextlib.suppress(OSError):  # somebody else has the usual name
                yield Path(tempfile.mkdtemp(prefix=f"{tag}-", dir=parent))


def claim(folder: Path, owner: int) -> bool:
    """Make sure that `folder` is a real folder that only `owner` can enter. False if it is somebody else's."""
    try:
        with contextlib.suppress(FileExistsError):
            folder.mkdir(0o700)
        status = folder.lstat()
        if not stat.S_ISDIR(status.st_mode) or status.st_uid not in (owner, os.geteuid()) or status.st_mode & 0o077:
            return False
        if status.st_uid != owner:
            os.chown(folder, owner, -1, follow_symlinks=False)
    except OSError:
        return False
    return True
