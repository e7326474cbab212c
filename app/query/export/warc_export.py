"""A WARC file, and the CDXJ index by which replay tools find its records."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from longline.core.plain_text import one_line
from longline.query.export.captures import ArchivedResponse
from longline.query.export.destination import is_stream, output_to, whole_file
from longline.query.export.scratch import scratch_table
from longline.query.export.surt import surt_of
from longline.state.warc.record_format import info_record

_RECORD_END = b"\r\n\r\n"  # an index counts it only within a gzip member


class Sink(Protocol):
    def write(self, data: bytes, /) -> object: ...


class IndexLine(NamedTuple):
    line: bytes
    is_cut: bool
    is_whole_requisite: bool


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
def sorted_index(lines: Iterable[IndexLine]) -> Iterator[tuple[int, Iterator[bytes]]]:
    """Takes all the lines, and gives their number and themselves in order."""
    with scratch_table("lines (line BLOB, is_cut, is_whole_requisite)") as table:
        count = table.executemany("INSERT INTO lines VALUES (?, ?, ?)", lines).rowcount
        ordered = map(IndexLine._make, table.execute("SELECT * FROM lines ORDER BY line"))
        by_key = groupby(ordered, lambda one: one.line.partition(b" ")[0])
        yield count, (line for _, captures in by_key for line in _without_needless_cuts(list(captures)))


def _without_needless_cuts(captures: list[IndexLine]) -> list[bytes]:
    """A URL may be both a page that was cut and a requisite that is whole. A replay must find the second."""
    if not any(one.is_cut for one in captures):
        return [one.line for one in captures]
    read = [(one, json.loads(one.line.split(b" ", 2)[2])) for one in captures]
    whole = {facts["url"] for one, facts in read if one.is_whole_requisite}
    # By the digest, which the 304s of a cut page share.
    cut = {(facts["url"], facts["digest"]) for one, facts in read if one.is_cut and facts["url"] in whole}
    return [one.line for one, facts in read if (facts["url"], facts["digest"]) not in cut or one.is_whole_requisite]


def write_records(responses: Iterable[ArchivedResponse], output: Sink, name: str) -> Iterator[IndexLine]:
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
            line = _index_line(response, name, offset, length - len(_RECORD_END) * bare)
            is_whole = response.status == 200 and not response.is_cut
            yield IndexLine(line, response.is_cut, response.is_requisite and is_whole)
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
