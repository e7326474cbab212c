"""What rendering needs on a machine: Playwright, and a Chromium."""

import importlib.util
import shutil

from longline.core.errors import UsageError
from longline.core.settings.model import Settings

INSTALL = "pip install 'longline[render]'"
_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)


def require_browser(settings: Settings) -> str:
    """The path of the Chromium to use."""
    if importlib.util.find_spec("playwright") is None:
        raise UsageError(f"rendering needs Longline's `render` extra: {INSTALL}")
    if found := next(filter(None, map(shutil.which, [settings.chromium] if settings.chromium else _PROGRAMS)), None):
        return found
    if settings.chromium:
        raise UsageError(f"the setting chromium names {settings.chromium}, which is no program")
    raise UsageError("rendering needs Chromium: install your system's package, or name the program in `chromium`")
