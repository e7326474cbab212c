"""A WARC file, and the CDXJ index by which replay tools find its records."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import IO, Protocol

from longline.core.plain_text import one_line
from longline.query.export.captures import ArchivedResponse
from longline.query.export.destination import is_stream, output_to, whole_file
from longline.query.export.scratch import scratch_table
from longline.query.export.surt import surt_of
from longline.state.warc.record_format import info_record

_RECORD_END = b"\r\n\r\n"  # an index counts it only within a gzip member


class Sink(Protocol):
    def write(self, data: bytes, /) -> object: ...


def index_path(archive: Path | None) -> Path | None:
    """None for a stream, which has no name for an index to give."""
    if archive is None or is_stream(archive):
        return None
    return archive.with_name(re.sub(r"(?i)\.warc(?:\.gz)?\Z", "", archive.name) + ".cdxj")


def write_warc(responses: Iterable[ArchivedResponse], path: Path | None, stream: IO[bytes] | None = None) -> int:
    index = index_path(path)
    if path is None or index is None:
        with output_to(path, stream) as output:
            return sum(1 for _ in write_records(responses, output, "longline.warc.gz"))
    with (
        whole_file(index) as index_file,
        whole_file(path) as output,
        sorted_index(write_records(responses, output, path.name)) as (count, lines),
    ):
        index_file.writelines(lines)
        index_file.flush()  # a full disk must show before the archive takes the place of an older one
        return count


@contextmanager
def sorted_index(lines: Iterable[bytes]) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Takes all the lines, and gives their number and themselves in order."""
    with scratch_table("lines (line BLOB)") as table:
        count = table.executemany("INSERT INTO lines VALUES (?)", ((line,) for line in lines)).rowcount
        yield count, (line for (line,) in table.execute("SELECT line FROM lines ORDER BY line"))


def write_records(responses: Iterable[ArchivedResponse], output: Sink, name: str) -> Iterator[bytes]:
    """Gives the line of the index for each record that can be replayed."""
    bare = name.lower().endswith(".warc")

    def write(member: bytes) -> int:
        data = gzip.decompress(member) if bare else member
        output.write(data)
        return len(data)

    offset = write(info_record(one_line(name)).data)
    for response in responses:
        length = write(response.member)
        if response.kind != "metadata":
            yield _index_line(response, name, offset, length - len(_RECORD_END) * bare)
        offset += length + sum(map(write, filter(None, (response.request, response.dom))))


def _index_line(response: ArchivedResponse, name: str, offset: int, length: int) -> bytes:
    at = response.fetched_at.astimezone(UTC)
    facts = {
        # Of the captures within one second, replay tools serve the first in the index. That should be the latest.
        "order": f"{999_999 - at.microsecond:06}",
        "url": response.url,
        "mime": "warc/revisit" if response.kind == "revisit" else response.media_type or "unk",
        "status": str(response.status),
        "digest": response.payload_digest.removeprefix("sha1:"),
        "length": str(length),
        "offset": str(offset),
        "filename": name,
    }
    return f"{surt_of(response.url)} {at:%Y%m%d%H%M%S} {json.dumps(facts)}\n".encode()
