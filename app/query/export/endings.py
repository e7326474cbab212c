"""Which format a file's name asks for."""

import mimetypes
import re
from pathlib import Path

from longline.core.errors import UsageError
from longline.core.urls.domains import is_top_level_domain
from longline.query.export.destination import is_stream

_JSON_LINES = (".jsonl", ".ndjson", ".json", ".jsonlines", ".ldjson", ".jl")
_WRITTEN = {
    **{ending + packed: "jsonl" for ending in _JSON_LINES for packed in ("", ".gz")},
    **dict.fromkeys((".csv", ".csv.gz"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".warc", ".warc.gz"), "warc"),
    ".wacz": "wacz",
}
_OF_PAGES = {".txt": "text", ".md": "markdown"}
# Formats go by one short word. A number, a date, `v2` and the ten characters that mktemp adds are none.
_LIKE_A_FORMAT = re.compile(r"\.(?!v\d+\Z)\d?[a-z][a-z\d]{0,7}")
# These say what a file is for, and nothing of what it holds.
_OF_ANY_FORMAT = (".tmp", ".temp", ".part", ".partial", ".new", ".old", ".bak", ".out", ".dat", ".log", ".latest")


def format_of(path: Path | None) -> str:
    """JSON Lines for a name that asks for none. Any other ending is an error, so no file is other than it says."""
    if path is None:
        return "jsonl"
    name, ending = path.name.lower(), path.suffix.lower()
    if format := _written(name):
        return format
    if format := _OF_PAGES.get(ending):
        raise UsageError(
            f"{path.name} would be one file: for a file a page, give --format {format} and a folder's name"
        )
    if _names_a_format(ending) and not is_stream(path) and not path.is_dir():
        raise UsageError(
            f"no format goes by a name like {path.name}: end it in .jsonl, .csv, .parquet, .warc.gz or .wacz,"
            " or give --format"
        )
    if (format := _written(name.removesuffix(ending))) not in (None, "jsonl"):
        raise UsageError(f"{path.name} does not end in the name of its format: give --format {format}")
    return "jsonl"


def _written(name: str) -> str | None:
    return next((format for ending, format in _WRITTEN.items() if name.endswith(ending)), None)


def _names_a_format(ending: str) -> bool:
    if ending in _OF_ANY_FORMAT or not _LIKE_A_FORMAT.fullmatch(ending):
        return False
    known = mimetypes.MimeTypes()  # Python's own table, which is the same on every machine
    # An export is often named after its site.
    return ending in known.types_map[True] or ending in known.encodings_map or not is_top_level_domain(ending[1:])
