"""JSON requests to one OpenSearch address. The password goes into a header, and into no message."""

import os
import time
from base64 import b64encode
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlsplit

import msgspec
import urllib3

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.net.stream import tls_context

QUICK, SLOW = 5.0, 60.0  # seconds to wait for a look-up, and for work
PAUSES = (0.1, 0.4, 1.5)  # between tries; a longer trouble is left to the next step
_PASSING = (429, 502, 503, 504)
_CONNECTIONS = 8


class Refused(LonglineError):
    """OpenSearch answered with an error."""

    def __init__(self, message: str, status: int, error: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self._error = str(error)

    def mentions(self, words: str) -> bool:
        return words in self._error


def cause_in(error: Any) -> str:
    """The innermost cause says most. It may quote a page."""
    if not isinstance(error, dict):
        return one_line(str(error), 300)
    inner = error.get("caused_by") or next(iter(error.get("root_cause") or ()), None)
    return cause_in(inner) if inner else one_line(f"{error.get('type')}: {error.get('reason')}", 300)


@lru_cache(maxsize=4)
def _pool(ca_file: str | None, is_tls: bool, process: int) -> urllib3.PoolManager:
    """Connections last from one search to the next, but are not shared with a forked child."""
    return urllib3.PoolManager(maxsize=_CONNECTIONS, ssl_context=tls_context(ca_file) if is_tls else None)


class Client:
    def __init__(self, url: str, ca_file: str | None) -> None:
        parts = urlsplit(url)
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        self._ca_file, self._is_tls = ca_file, parts.scheme == "https"
        self._headers = {"Content-Type": "application/json", "Accept": "application/json"}
        self._secrets = [unquote(parts.password)] if parts.password else []
        if parts.username:
            token = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
            self._headers["Authorization"] = f"Basic {token}"
            self._secrets.append(token)

    def ask(self, method: str, path: str, body: Any = None, seconds: float = SLOW) -> Any:
        """Tries again where the server is busy, so a request must be safe to repeat."""
        encoded = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        for pause in PAUSES:
            try:
                return self._ask_once(method, path, encoded, seconds)
            except Refused as error:
                if error.status not in _PASSING:
                    raise
            except ConnectionError:  # as when a balancer has closed an idle connection
                pass
            time.sleep(pause)
        try:
            return self._ask_once(method, path, encoded, seconds)
        except ConnectionError:
            raise LonglineError(f"{self} closes the connection without an answer: is it https?") from None

    def __str__(self) -> str:
        return f"OpenSearch at {self.address}"

    def _ask_once(self, method: str, path: str, body: bytes | None, seconds: float) -> Any:
        timeout = urllib3.Timeout(connect=min(seconds, QUICK), read=seconds)
        try:
            reply = _pool(self._ca_file, self._is_tls, os.getpid()).urlopen(
                method, self.address + path, False, body=body, headers=self._headers, timeout=timeout, retries=False
            )
        except urllib3.exceptions.ProtocolError:
            raise ConnectionError from None
        except urllib3.exceptions.HTTPError as error:
            raise LonglineError(f"cannot reach {self}: {_trouble(error, seconds)}") from None
        try:
            answer = msgspec.json.decode(reply.data)
        except (msgspec.DecodeError, UnicodeError):
            answer = None
        if reply.status < 300 and isinstance(answer, dict):
            return answer
        if reply.status == 401:
            raise Refused(f"{self} does not accept the user and password in search_url (401)", 401)
        cause = answer.get("error") if isinstance(answer, dict) else None
        words = cause_in(cause) if cause else "that is no answer of OpenSearch's: is search_url right?"
        for secret in self._secrets:
            words = words.replace(secret, "***")
        raise Refused(f"{self} answers {reply.status}: {words}", reply.status, cause)


def _trouble(error: Exception, seconds: float) -> str:
    if isinstance(error, urllib3.exceptions.NewConnectionError):
        return getattr(error.__cause__, "strerror", None) or "no connection"
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return f"no answer within {seconds:g} s"
    return one_line(str(error), 300)
