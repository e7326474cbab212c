"""What is never fetched: blocked hosts, and the files of `block_lists`, which are read again when they change."""

import os
import time
from functools import lru_cache
from pathlib import Path

from longline.core.errors import UsageError
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.urls.refusals import BlockList, Refusal
from longline.core.urls.resolve import host_of


def blocked(settings: Settings, url: str) -> Refusal | None:
    if settings.controls.rules and (domain := settings.controls.blocking(host_of(url))):
        return Refusal(Reason.BLOCKED, f"longline block {domain}")
    for block_list in read_block_lists(settings):
        if refusal := block_list.refusal(url):
            return refusal
    return None


def read_block_lists(settings: Settings) -> list[BlockList]:
    return [_current(path, int(time.monotonic())) for path in settings.block_lists]


@lru_cache(maxsize=32)
def _current(path: str, _second: int) -> BlockList:
    try:
        status = os.stat(path)
        return _read(path, status.st_mtime_ns, status.st_size)
    except OSError as error:
        raise UsageError(f"cannot read the block list {path}: {error.strerror}") from None


@lru_cache(maxsize=8)
def _read(path: str, _changed_at: int, _size: int) -> BlockList:
    data = Path(path).read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    try:
        return BlockList.parse(data.decode(encoding, "replace").splitlines())
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
