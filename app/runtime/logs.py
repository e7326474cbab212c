"""Log lines of workers and services: the same fields as `key=value` text or as JSON, one event a line."""

import json
import logging
import logging.handlers
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from longline.core.settings.model import Settings

# What every record has, and what Celery adds, which repeats its message. The rest came as `extra`.
_STANDARD_FIELDS = {*logging.makeLogRecord({}).__dict__, "message", "asctime", "data"}
_BARE = re.compile(r"[\w.:/@*+-]+", re.ASCII)
_CALLBACK = re.compile(r"(/websub/+\d+/)[^\s\"\\]+")  # its last part is a secret


class _LineFormatter(logging.Formatter):
    def __init__(self, source: str, write: Callable[[dict[str, Any]], str]) -> None:
        super().__init__()
        self._source = source
        self._write = write

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": self._source,
            "pid": record.process,
            "message": record.getMessage().strip(),
        }
        fields |= {
            key: value for key, value in record.__dict__.items() if key not in _STANDARD_FIELDS and key not in fields
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _CALLBACK.sub(r"\1...", self._write(fields))


def _as_json(value: Any) -> str:
    """In ASCII, so that nothing from the web can break the line or steer a terminal."""
    return json.dumps(value, default=str).replace("\x7f", "\\u007f")


def _as_text(fields: dict[str, Any]) -> str:
    values = ((key, str(value)) for key, value in fields.items())
    return " ".join(f"{key}={value if _BARE.fullmatch(value) else _as_json(value)}" for key, value in values)


def message_in(line: str) -> str:
    """The message of a line in either format, or the line itself if it is in neither."""
    found = re.search(r'(?: message=|"message": )("(?:[^"\\]|\\.)*")', line)
    return str(json.loads(found[1])) if found else line


def configure_logging(settings: Settings, source: str, libraries: int | None = None, file: str | None = None) -> None:
    """For a process of our own, never for one that only imports Longline. `libraries` is the level of all but us."""
    handler = logging.handlers.WatchedFileHandler(file) if file else logging.StreamHandler()
    handler.setFormatter(_LineFormatter(source, _as_json if settings.log_format == "json" else _as_text))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    logging.basicConfig(level=libraries or max(level, logging.WARNING), handlers=[handler], force=True)
    logging.getLogger("longline").setLevel(level)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a full disk must not bury the terminal in tracebacks
