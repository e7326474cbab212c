"""Where an export's bytes go: a file that appears only once it is whole, or a stream."""

import gzip
import os
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from longline.core.errors import LonglineError

STANDARD_OUTPUT = (Path("-"), Path("/dev/stdout"))  # to write the second as a file would undo the shell's >>
_GZIP_LEVEL = 4  # the higher ones take several times as long for a few per cent


@contextmanager
def output_to(path: Path | None, stream: IO[bytes] | None = None, *, compressed: bool = False) -> Iterator[IO[bytes]]:
    if path is None:
        stream = stream or sys.stdout.buffer
        yield stream
        stream.flush()
    elif compressed:
        with whole_file(path) as file, gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
            yield cast(IO[bytes], packed)
    else:
        with whole_file(path) as file:
            yield file


def is_stream(path: Path) -> bool:
    """A pipe or a device."""
    return path.exists() and not path.is_file() and not path.is_dir()


def partial_name() -> str:
    return f".longline-{uuid.uuid4().hex[:8]}.part"


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is complete. A pipe or a device is written directly."""
    try:
        if path.exists() and not path.is_file():
            with open(path, "wb") as file:
                yield file
            return
        target = path.resolve()
        partial = target.with_name(partial_name())
        try:
            with open(partial, "xb") as file:
                if target.exists():
                    partial.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LonglineError(f"cannot write {path}: {error.strerror}") from None


def require_writable_file(path: Path) -> None:
    """So that a crawl does not find out at its end."""
    if path.is_dir():
        raise LonglineError(f"cannot write {path}: it is a folder")
    if not is_stream(path):
        _require_room(path, path.resolve().parent)


def require_writable_folder(path: Path) -> None:
    if os.path.lexists(path) and not path.is_dir():
        raise LonglineError(f"cannot write a folder of pages to {path}: it is a file")
    _require_room(path, path if path.is_dir() else path.resolve().parent)


def _require_room(path: Path, folder: Path) -> None:
    if not folder.is_dir():
        raise LonglineError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise LonglineError(f"cannot write {path}: no permission to write in {folder}")
