"""The folder or bucket that holds the tables. Nothing is written or deleted unless all that is there is ours."""

import json
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.storage_location import S3Place
from longline.state.file_system import sync
from longline.state.warc.backends import Backend, Folder
from longline.state.warc.bucket import Bucket

OWNER, CURRENT, PARTS = "corpus.json", "current.json", "parts/"
# No name tells its table or ends in .parquet: a glob would take in files of other rounds, and look right.
_is_ours = re.compile(r"[0-9a-f]{32}\.(?:part|tmp)").fullmatch


def new_part_name() -> str:
    return f"{uuid.uuid4().hex}.part"


class Destination(ABC):
    """A file that is not there raises FileNotFoundError."""

    address: str  # as workers and the database know it
    files: Backend

    @abstractmethod
    def put(self, name: str, data: bytes) -> None:
        """The file appears whole and durable, or not at all."""

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def _entries(self, folder: str) -> Iterator[str]:
        """Folders end with a slash."""

    def get(self, name: str) -> bytes:
        return self.files.read(name, 0, size) if (size := self.files.size(name)) else b""

    def owner(self) -> str | None:
        """The id of the corpus whose tables these are."""
        try:
            return str(json.loads(self.get(OWNER))["corpus"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            raise self._refusal(OWNER) from None

    def claim(self, corpus: str) -> set[str]:
        """Takes it if it is empty. Gives the names of the files in `parts`."""
        owner = self.owner()
        if owner not in (None, corpus):
            raise LonglineError(f"{self.address} holds the tables of another corpus: name an empty folder or prefix")
        for name in self._visible(""):
            if name not in ((OWNER, CURRENT, PARTS) if owner else (PARTS,)):
                raise self._refusal(name)
        parts = set(self._visible(PARTS))
        for name in parts:
            if not _is_ours(name) or not (owner or name.endswith(".tmp")):
                raise self._refusal(PARTS + name)
        if owner is None:
            self.put(OWNER, json.dumps({"corpus": corpus}).encode() + b"\n")
        return parts

    def part_names(self) -> set[str]:
        return set(filter(_is_ours, self._entries(PARTS)))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LonglineError(f"cannot publish to {self.address}: {error.strerror or error}") from None

    def _visible(self, folder: str) -> Iterator[str]:
        """File systems and file managers leave the others."""
        return (name for name in self._entries(folder) if name and name[0] != "." and name != "lost+found/")

    def _refusal(self, name: str) -> LonglineError:
        found = f"{self.address} holds {one_line(name, 100)}, which is no part of this corpus's tables"
        return LonglineError(f"{found}: move it away, or name an empty folder or prefix")


class _InFolder(Destination):
    def __init__(self, path: Path) -> None:
        self.address, self.files, self._path = str(path), Folder(path), path

    def put(self, name: str, data: bytes) -> None:
        if name == OWNER:
            (self._path / PARTS).mkdir(parents=True, exist_ok=True)
        (self._path / PARTS).mkdir(exist_ok=True)
        partial, target = self._path / PARTS / f"{uuid.uuid4().hex}.tmp", self._path / name
        try:
            partial.write_bytes(data)
            sync(partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        sync(target.parent)

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)

    def _entries(self, folder: str) -> Iterator[str]:
        with suppress(FileNotFoundError), os.scandir(self._path / folder) as entries:
            yield from (entry.name + "/" * entry.is_dir() for entry in entries)


class _InBucket(Destination):
    def __init__(self, place: S3Place) -> None:
        self.address, self._place = place.url.removesuffix("/"), place
        self.files = self._bucket = Bucket(place)

    def put(self, name: str, data: bytes) -> None:
        media_type = "application/json" if name.endswith(".json") else "application/vnd.apache.parquet"
        self._bucket.patiently(lambda: self._bucket.put(name, data, media_type))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._bucket.patiently(lambda: self._bucket.delete(name))

    def _entries(self, folder: str) -> Iterator[str]:
        return Bucket(replace(self._place, prefix=self._place.prefix + folder)).names(folders=True)


def destination_at(given: str | os.PathLike[str], s3_endpoint: str | None) -> Destination:
    address = os.fspath(given)
    if address.startswith("s3://"):
        try:
            return _InBucket(S3Place.of(address, s3_endpoint))
        except ValueError as error:
            raise UsageError(f"bad destination: {error}") from None
    # A Path makes s3:/bucket of a URL.
    if address in ("", "-") or "\0" in address or re.match(r"[A-Za-z][\w+.-]+:/", address):
        raise UsageError("bad destination: expected a folder, or s3://BUCKET/PREFIX")
    return _InFolder(Path(os.path.realpath(os.path.expanduser(address))))
