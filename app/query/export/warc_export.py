"""A WARC file, and beside it the CDXJ index by which replay tools find its records."""

import gzip
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC
from pathlib import Path
from typing import IO

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.query.export.captures import ArchivedResponse
from longline.query.export.destination import is_stream, output_to, whole_file
from longline.query.export.surt import surt_of
from longline.state.warc.record_format import info_record

_RECORD_END = b"\r\n\r\n"  # an index counts it only within a gzip member


def index_path(archive: Path | None) -> Path | None:
    """None for a stream, which has no name for an index to give."""
    if archive is None or is_stream(archive):
        return None
    return archive.with_name(re.sub(r"(?i)\.warc(?:\.gz)?\Z", "", archive.name) + ".cdxj")


def write_warc(responses: Iterable[ArchivedResponse], path: Path | None, stream: IO[bytes] | None = None) -> int:
    index = index_path(path)
    if path is None or index is None:
        with output_to(path, stream) as output:
            return sum(1 for _ in _write_records(responses, output, "longline.warc.gz"))
    try:
        # SQLite sorts on disk, in a file that has no name and so cannot be left behind.
        with closing(sqlite3.connect("")) as lines, whole_file(index) as index_file, whole_file(path) as output:
            lines.execute("CREATE TABLE lines (line BLOB)")
            written = _write_records(responses, output, path.name)
            count = lines.executemany("INSERT INTO lines VALUES (?)", ((line,) for line in written)).rowcount
            index_file.writelines(line for (line,) in lines.execute("SELECT line FROM lines ORDER BY line"))
            index_file.flush()  # a full disk must show before the archive takes the place of an older one
            return count
    except sqlite3.Error as error:
        raise LonglineError(f"cannot sort the index in the temporary folder: {error} (TMPDIR names another)") from None


def _write_records(responses: Iterable[ArchivedResponse], output: IO[bytes], name: str) -> Iterator[bytes]:
    """Gives each record's line of the index."""
    bare = name.lower().endswith(".warc")

    def write(member: bytes) -> int:
        data = gzip.decompress(member) if bare else member
        output.write(data)
        return len(data)

    offset = write(info_record(one_line(name)).data)
    for response in responses:
        length = write(response.member)
        facts = {
            "url": response.url,
            "mime": response.media_type or "unk",
            "status": str(response.status),
            "digest": response.payload_digest.removeprefix("sha1:"),
            "length": str(length - len(_RECORD_END) * bare),
            "offset": str(offset),
            "filename": name,
        }
        at = response.fetched_at.astimezone(UTC)
        yield f"{surt_of(response.url)} {at:%Y%m%d%H%M%S} {json.dumps(facts)}\n".encode()
        offset += length + (write(response.dom) if response.dom else 0)
