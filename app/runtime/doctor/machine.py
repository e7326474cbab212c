"""The checks of this machine: its packages, its clock, its way to the WARC files and its browser."""

import asyncio
import platform
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

from packaging.requirements import Requirement
from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.net.browser.install import require_browser
from longline.pipeline.policies.render_policy import is_on
from longline.runtime.doctor.report import Doubt, Skipped
from longline.state.warc.backends import locate
from longline.state.warc.bucket import Bucket

_SHOWN = ("longline", "celery", "kombu", "redis", "flower")
_DOUBTFUL_SKEW = 1.0
_HARMFUL_SKEW = 5.0  # beat's messages expire after ten seconds, by the clock of the worker that gets them
_NEWEST_FILE = text("SELECT name, folder FROM warc_files WHERE length > 0 ORDER BY id DESC LIMIT 1")


def packages() -> str:
    for needed in map(Requirement, metadata.requires("longline") or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            found = metadata.version(needed.name)
            if not needed.specifier.contains(found, prereleases=True):
                raise LonglineError(f"{needed.name} is {found}: pip install '{needed.name}{needed.specifier}'")
    return ", ".join([*(f"{name} {metadata.version(name)}" for name in _SHOWN), f"Python {platform.python_version()}"])


def clocks(servers: Mapping[str, Callable[[], float]]) -> str:
    if not servers:
        raise Skipped("no server answers")
    skews = {}
    for name, ask in servers.items():
        before, theirs, after = time.time(), ask(), time.time()
        skews[name] = theirs - min(max(theirs, before), after)  # the time that the question took proves nothing
    name, skew = max(skews.items(), key=lambda one: abs(one[1]))
    if abs(skew) <= _DOUBTFUL_SKEW:
        return f"within {_DOUBTFUL_SKEW:g} s of {' and '.join(skews)}"
    found = f"{name} is {abs(skew):.1f} s {'ahead of' if skew > 0 else 'behind'} this machine: run NTP on both"
    raise (LonglineError if abs(skew) > _HARMFUL_SKEW else Doubt)(found)


def storage(settings: Settings, corpus: Engine | None) -> str:
    if place := settings.storage.bucket:
        Bucket(place).require_writable()
        found = f"{place.url} can be listed, written, read and deleted from"
    else:
        folder = settings.storage.folder
        try:  # in the nearest folder that exists, so that none is made
            tempfile.TemporaryFile(dir=next(one for one in (folder, *folder.parents) if one.exists())).close()
        except OSError as error:
            raise LonglineError(f"cannot write WARC files to {folder}: {error.strerror}") from None
        found = f"{folder} can be written"
    if corpus:
        _require_newest_file(settings, corpus)
    return found


def _require_newest_file(settings: Settings, corpus: Engine) -> None:
    with corpus.connect() as connection:
        newest = connection.execute(_NEWEST_FILE).all()
    for name, folder in newest:
        try:
            locate(settings.storage, name, folder)
        except FileNotFoundError:
            advice = "machines that store or read pages must share storage_dir, or use s3_url"
            raise Doubt(f"the newest WARC file, written to {folder}, is not here: {advice}") from None


def browser(settings: Settings) -> str:
    """Only a corpus that renders needs one, though a batch may come to ask for it."""
    try:
        program = require_browser(settings)
    except LonglineError as error:
        raise error if is_on(settings) else Skipped(f"render is off, and {error}") from None
    try:
        with ThreadPoolExecutor(1) as thread:  # the caller may have an event loop of its own
            version = thread.submit(asyncio.run, _try_browser(settings)).result()
        return f"{program} starts, and has version {version}"
    except LonglineError as error:
        raise error if is_on(settings) else Doubt(f"render is off, and {error}") from None


async def _try_browser(settings: Settings) -> str:
    from longline.net.browser.chromium import Chromium  # it needs Playwright

    chromium = Chromium()
    try:
        await chromium.start(settings)
        return chromium.browser.version
    finally:
        await chromium.stop()
