"""Names for where WARC files are: a folder, and perhaps a place in a bucket."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

_S3_URL = re.compile(r"s3://([A-Za-z0-9][\w.-]{1,253}[A-Za-z0-9])((?:/[\w.=@+-]+)*)/?", re.ASCII)


@dataclass(frozen=True, slots=True)
class S3Place:
    bucket: str
    prefix: str  # empty, or ending with a slash
    endpoint: str | None  # None leaves it to the AWS configuration

    @classmethod
    def of(cls, url: str, endpoint: str | None = None) -> Self:
        found = _S3_URL.fullmatch(url)
        if found is None or {".", ".."} & set(found[2].split("/")):
            raise ValueError("expected s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits and . _ - = @ +")
        return cls(found[1], f"{found[2]}/"[1:], endpoint.rstrip("/") if endpoint else None)

    @classmethod
    def recorded_as(cls, folder: str) -> Self | None:
        """The reverse of `address`. None for a local folder."""
        return cls.of(*folder.split(" at ", 1)) if folder.startswith("s3://") else None

    @property
    def url(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}"

    @property
    def address(self) -> str:
        """As `warc_files.folder` holds it, so that objects stay readable when the settings change."""
        return f"{self.url} at {self.endpoint}" if self.endpoint else self.url


@dataclass(frozen=True, slots=True)
class StorageLocation:
    """With a bucket, new files go there, and the folder keeps those that were written before."""

    folder: Path
    bucket: S3Place | None = None


def check_endpoint(url: str) -> None:
    if not re.fullmatch(r"https?://[!-~]+", url) or re.search(r"[?#@]", url) or not _has_host(url):
        raise ValueError("expected http(s)://HOST[:PORT], with no user or password: those come from the AWS chain")


def _has_host(url: str) -> bool:
    try:
        return bool(urlsplit(url).hostname) and urlsplit(url).port != 0
    except ValueError:
        return False
