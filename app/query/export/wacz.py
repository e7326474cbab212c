"""WACZ 1.1.1: a ZIP file of a WARC, its index, a list of its pages and a manifest."""

import gzip
import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from longline.core.settings.model import product
from longline.query.export.captures import ArchivedResponse
from longline.query.export.destination import is_stream, output_to
from longline.query.export.jsonl import json_line
from longline.query.export.scratch import scratch_table
from longline.query.export.warc_export import sorted_index, write_records

_WARC, _INDEX = "data.warc.gz", "index.cdx.gz"
_BLOCK_LINES = 1000  # of the index in a gzip member. A viewer fetches only the members that it needs.
_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}


def write_wacz(
    responses: Iterable[ArchivedResponse],
    listed: Iterable[str] | None,
    path: Path | None,
    stream: IO[bytes] | None = None,
) -> int:
    """`listed` has the ids for the list of pages. Without it, each response that was a document is listed."""
    with (
        output_to(path, stream) as output,
        _package(output, seekable=path is not None and not is_stream(path)) as package,
        scratch_table("page_lines (id TEXT, line BLOB)") as pages,
        ExitStack() as stack,
    ):
        with package.file(f"archive/{_WARC}") as warc:
            count, lines = stack.enter_context(
                sorted_index(write_records(_noting_pages(responses, pages), warc, _WARC))
            )
        _write_index(package, lines)
        with package.file("pages/pages.jsonl", ZIP_DEFLATED) as file:
            file.write(json_line(_PAGES_HEADER))
            for line in _page_lines(pages, listed):
                file.write(line)
        package.write_manifest()
    return count


def _noting_pages(responses: Iterable[ArchivedResponse], pages: sqlite3.Connection) -> Iterator[ArchivedResponse]:
    for response in responses:
        if response.is_document and response.kind == "response":
            at = response.fetched_at.astimezone(UTC)
            page = {
                "id": f"{response.id}-{at:%Y%m%d%H%M%S%f}",
                "url": response.url,
                "ts": _rfc3339(at, "milliseconds"),
                "title": response.title or response.url,
            }
            pages.execute("INSERT INTO page_lines VALUES (?, ?)", (response.id, json_line(page)))
        yield response


def _page_lines(pages: sqlite3.Connection, listed: Iterable[str] | None) -> Iterator[bytes]:
    if listed is None:
        yield from (line for (line,) in pages.execute("SELECT line FROM page_lines ORDER BY rowid"))
        return
    pages.execute("CREATE INDEX by_id ON page_lines (id)")
    for page in listed:
        yield from (line for (line,) in pages.execute("SELECT line FROM page_lines WHERE id = ?", (page,)))


def _write_index(package: "_Package", lines: Iterator[bytes]) -> None:
    """In blocks, with a second index of their first keys."""
    summary = [f"!meta 0 {json.dumps({'format': 'cdxj-gzip-1.0', 'filename': _INDEX})}\n".encode()]
    with package.file(f"indexes/{_INDEX}") as index:
        while block := list(islice(lines, _BLOCK_LINES)):
            member = gzip.compress(b"".join(block), 6, mtime=0)
            place = {"offset": index.size, "length": len(member), "digest": _hash_of(member)}
            summary.append(b" ".join([*block[0].split(b" ", 2)[:2], json.dumps(place).encode()]) + b"\n")
            index.write(member)
        if not index.size:  # no bytes are no gzip file
            index.write(gzip.compress(b"", mtime=0))
    with package.file("indexes/index.idx", ZIP_DEFLATED) as file:
        file.write(b"".join(summary))


def _hash_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _rfc3339(at: datetime, unit: str) -> str:
    return at.isoformat(timespec=unit).replace("+00:00", "Z")


class _Resource:
    def __init__(self, file: IO[bytes]) -> None:
        self.size, self.digest, self._file = 0, hashlib.sha256(), file

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.digest.update(data)
        self.size += len(data)


class _Package:
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._resources: list[dict[str, Any]] = []

    @contextmanager
    def file(self, path: str, compression: int = ZIP_STORED) -> Iterator[_Resource]:
        """What is stored can be read at an offset. A size is not known before, so each leaves room for over 4 GB."""
        with self._archive.open(_entry(path, compression), "w", force_zip64=True) as file:
            yield (resource := _Resource(file))
        facts = {"hash": f"sha256:{resource.digest.hexdigest()}", "bytes": resource.size}
        self._resources.append({"name": path.rpartition("/")[2], "path": path} | facts)

    def write_manifest(self) -> None:
        facts = {"wacz_version": "1.1.1", "created": _rfc3339(datetime.now(UTC), "seconds"), "software": product()}
        manifest = json.dumps({"profile": "data-package", **facts, "resources": self._resources}, indent=2).encode()
        digest = json.dumps({"path": "datapackage.json", "hash": _hash_of(manifest)}, indent=2)
        self._archive.writestr(_entry("datapackage.json", ZIP_DEFLATED), manifest)
        self._archive.writestr(_entry("datapackage-digest.json", ZIP_DEFLATED), digest)


def _entry(path: str, compression: int) -> ZipInfo:
    entry = ZipInfo(path, time.localtime()[:6])
    entry.compress_type, entry.external_attr = compression, 0o100644 << 16
    return entry


class _Forward:
    """Hides `seek`: standard output may be a file that is appended to. Once `cut`, it passes nothing on."""

    def __init__(self, output: IO[bytes]) -> None:
        self.cut, self._output = False, output

    def write(self, data: bytes) -> int:
        return len(data) if self.cut else self._output.write(data)

    def flush(self) -> None:
        """The owner of the output does that."""


@contextmanager
def _package(output: IO[bytes], *, seekable: bool) -> Iterator[_Package]:
    forward = _Forward(output)
    archive = ZipFile(output if seekable else cast(IO[bytes], forward), "w")
    try:
        yield _Package(archive)
    except BaseException:
        forward.cut = True  # without its directory, half an export cannot be taken for a whole one
        with suppress(OSError):
            archive.close()
        raise
    archive.close()
