"""The S3 back end. Every failure becomes an OSError that names its cause, and never quotes a credential."""

import base64
import errno
import hashlib
import os
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from longline.core.errors import LonglineError, UsageError
from longline.core.plain_text import one_line
from longline.core.settings.storage_location import S3Place
from longline.state.warc import read_ahead

T = TypeVar("T")

_READ_PATIENCE = 20.0  # seconds; a rewrite reads in a transaction, which may idle for 30
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_CREDENTIALS = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
# Servers' own messages may quote the key's id or a signature.
_MEANINGS = {
    "NoSuchBucket": "there is no such bucket: create it, or mend its name",
    "InvalidAccessKeyId": "the server does not know the access key",
    "SignatureDoesNotMatch": "the secret key is wrong",
    "ExpiredToken": "the credentials have expired",
    "AccessDenied": "access is denied: the credentials must allow list, get, put and delete",
    "403": "access is denied: check the credentials",
    "RequestTimeTooSkewed": "this machine's clock is wrong",
    "AuthorizationHeaderMalformed": "the region is wrong: set AWS_DEFAULT_REGION",
    "PermanentRedirect": "the bucket is in another region: set AWS_DEFAULT_REGION",
}
_MUST_DELETE = "retention and purges must delete"
_UNLOCK = "take the default retention off the bucket, or use another"
_PROBE = ".probe"  # one name, so that each probe clears away any that a fault left behind
_making = threading.Lock()


class S3Error(OSError):
    def __str__(self) -> str:
        return str(self.strerror)


class _Hiccup(S3Error):
    """The same request may well succeed in a moment."""


@dataclass(frozen=True, slots=True)
class Bucket:
    place: S3Place

    def label(self, name: str = "") -> str:
        return self.place.url + name

    def size(self, name: str) -> int:
        return self._reading(lambda client: int(client.head_object(**self._key(name))["ContentLength"]))

    def read(self, name: str, start: int, length: int) -> bytes:
        wanted = self._key(name) | {"Range": f"bytes={start}-{start + length - 1}"}
        try:
            return self._reading(lambda client: bytes(client.get_object(**wanted)["Body"].read()))
        except EOFError:
            return b""

    def read_cached(self, name: str, start: int, length: int) -> bytes:
        return read_ahead.read(self, name, start, length)

    def put(self, name: str, data: bytes, media_type: str = "application/gzip") -> None:
        """Once this returns the server has the bytes, and has checked them."""
        md5 = base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()
        with self._asking() as client:
            client.put_object(**self._key(name), Body=data, ContentMD5=md5, ContentType=media_type)

    def delete(self, name: str) -> None:
        """A bucket with versioning would keep the bytes, so there each version is deleted."""
        key = self._key(name)
        read_ahead.forget(name)
        with self._asking() as client:
            answer = client.delete_object(**key)
            if answer.get("DeleteMarker") or answer.get("VersionId"):
                kept = client.list_object_versions(Bucket=key["Bucket"], Prefix=key["Key"])
                for version in (*kept.get("Versions", ()), *kept.get("DeleteMarkers", ())):
                    if version["Key"] == key["Key"]:
                        client.delete_object(**key, VersionId=version["VersionId"])

    def names(self, folders: bool = False) -> Iterator[str]:
        wanted = {"Bucket": self.place.bucket, "Prefix": self.place.prefix, "Delimiter": "/"}
        while True:
            page = self._reading(lambda client: client.list_objects_v2(**wanted))
            yield from (entry["Key"].removeprefix(self.place.prefix) for entry in page.get("Contents", ()))
            if folders:
                yield from (entry["Prefix"].removeprefix(self.place.prefix) for entry in page.get("CommonPrefixes", ()))
            if not page.get("IsTruncated"):
                return
            wanted["ContinuationToken"] = page["NextContinuationToken"]

    def require_there(self) -> None:
        with self._asking() as client:
            try:
                client.list_objects_v2(Bucket=self.place.bucket, Prefix=self.place.prefix, MaxKeys=1)
            except client.exceptions.ClientError as error:
                if error.response["Error"].get("Code") != "404":
                    raise
                raise self._failure(client, "the endpoint does not speak S3") from None

    def require_writable(self) -> None:
        """Lists first, as some servers would make a misspelt bucket on the first write.

        It also deletes before it writes, so that a bucket which cannot delete does not gather probes.
        """
        try:
            self.require_there()
            self._require_no_retention()
            self._delete_probe()
            self.put(_PROBE, b"probe")
            with suppress(FileNotFoundError):  # another process has just deleted it
                self.read(_PROBE, 0, 5)
            self._delete_probe()
        except OSError as error:
            raise LonglineError(f"cannot keep WARC files in S3: {error}") from None

    def _require_no_retention(self) -> None:
        with self._asking() as client, suppress(client.exceptions.ClientError):  # it has none, or we may not ask
            lock = client.get_object_lock_configuration(Bucket=self.place.bucket).get("ObjectLockConfiguration", {})
            if lock.get("Rule", {}).get("DefaultRetention"):
                raise self._failure(client, f"Object Lock keeps every new object, and {_MUST_DELETE}: {_UNLOCK}")

    def _delete_probe(self) -> None:
        try:
            with suppress(FileNotFoundError):
                self.delete(_PROBE)
        except S3Error as error:
            if not str(error).endswith(_MEANINGS["AccessDenied"]):
                raise
            advice = f"let the credentials delete, and list and delete versions; with Object Lock, {_UNLOCK}"
            raise self._failure(None, f"deleting is denied, and {_MUST_DELETE}: {advice}") from None

    def _key(self, name: str) -> dict[str, str]:
        return {"Bucket": self.place.bucket, "Key": self.place.prefix + name}

    def _reading(self, request: Callable[[Any], T]) -> T:
        def ask() -> T:
            with self._asking(reads=True) as client:
                return request(client)

        return self.patiently(ask)

    def patiently(self, request: Callable[[], T]) -> T:
        """botocore's own retries are few, and end with the answer's head. An export makes millions of requests."""
        deadline, pause = time.monotonic() + _READ_PATIENCE, 0.2
        while True:
            try:
                return request()
            except _Hiccup:
                if time.monotonic() + pause > deadline:
                    raise
                time.sleep(random.uniform(pause / 2, pause))
                pause = min(2 * pause, 4.0)

    @contextmanager
    def _asking(self, reads: bool = False) -> Iterator[Any]:
        require_client()
        from botocore import exceptions, parsers
        from urllib3.exceptions import HTTPError

        client = None
        try:
            with _making:
                client = _client(self.place.endpoint, reads, os.getpid())
            yield client
        except exceptions.ClientError as error:
            code = one_line(str(error.response.get("Error", {}).get("Code")), 60)
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(errno.ENOENT, "No such object") from None
            if status == 416:
                raise EOFError from None
            answer = code if code == str(status) else f"{status} {code}"
            cause = _MEANINGS.get(code, f"the server answered {answer}: it may be full or failing")
            raise self._failure(client, cause, passing=status in _PASSING_STATUSES) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            _client.cache_clear()  # a client looks for credentials only once
            raise self._failure(client, f"no credentials were found: {_CREDENTIALS}") from None
        except exceptions.SSLError:
            raise self._failure(client, "TLS failed: check s3_endpoint's scheme, or set AWS_CA_BUNDLE") from None
        except (exceptions.ConnectionError, exceptions.ReadTimeoutError, exceptions.ConnectionClosedError):
            raise self._failure(client, "the endpoint does not answer", passing=True) from None
        except (exceptions.ResponseStreamingError, exceptions.IncompleteReadError, HTTPError):
            raise self._failure(client, "the download broke off", passing=True) from None
        except exceptions.ProfileNotFound as error:
            raise self._failure(client, str(error)) from None
        except (exceptions.BotoCoreError, ValueError, parsers.ResponseParserError) as error:  # they may quote a header
            raise self._failure(client, f"the S3 client failed with {type(error).__name__}") from None

    def _failure(self, client: Any, cause: str, passing: bool = False) -> S3Error:
        endpoint = client.meta.endpoint_url if client else self.place.endpoint
        where = f" at {endpoint.rpartition('@')[2]}" if endpoint else ""
        return (_Hiccup if passing else S3Error)(None, f"{self.place.url}{where}: {cause}")


def require_client() -> None:
    try:
        import boto3  # noqa: F401
    except ImportError:
        raise UsageError("S3 needs boto3: install Longline with its `s3` extra") from None


@cache
def _client(endpoint: str | None, reads: bool, _process: int) -> Any:
    import boto3
    from botocore.config import Config

    config = Config(
        # An upload runs in a transaction, which PostgreSQL ends after 30 idle seconds.
        connect_timeout=4,
        read_timeout=10,
        retries={"mode": "standard"} if reads else {"mode": "standard", "total_max_attempts": 2},
        # Many servers know only Content-MD5.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return boto3.session.Session().client("s3", endpoint_url=endpoint, config=config)
