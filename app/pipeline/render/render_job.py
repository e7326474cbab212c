"""A visit's way through the render queue, as Redis records it. Each page's result is kept as soon as it is had."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import cast

import msgspec
from redis import Redis, RedisError

from longline.core.http.headers import Headers
from longline.core.parse_results import PageResult, ParseResult, WarcRecord
from longline.core.queue_names import Ticket
from longline.core.settings.model import Settings
from longline.core.states import Rendering
from longline.pipeline.payload import LIFETIME, PARSED
from longline.pipeline.policies.render_policy import is_for_browser, is_on
from longline.state.connections import Connections
from longline.state.warc.record_format import block_of, decoded_response

_SIGN_OF_LIFE_SECONDS = 6


def needs_render(page: ParseResult, settings: Settings) -> bool:
    if not (isinstance(page, PageResult) and page.extracted) or page.extracted.media_type:
        return False
    shell = page.extracted.rendering is Rendering.SHELL
    return (shell or page.extracted.rendering is None) and is_for_browser(page.target.url, shell, settings)


def _may_render(page: ParseResult, settings: Settings) -> bool:
    """Quickly false where nothing is rendered."""
    return is_on(settings) or bool(page.target.previous and page.target.previous.reader)


def response_of(record: WarcRecord, most_bytes: int) -> tuple[Headers, bytes]:
    return decoded_response(block_of(record.data), most_bytes)


def keys_of(prefix: str, token: str) -> list[str]:
    """Of a visit's ticket and results, of its worker's lock, and of its pages."""
    return [f"{prefix}visit:{token}:{part}" for part in ("renders", "renderer", PARSED)]


def presence_key(prefix: str) -> str:
    return f"{prefix}render:working"


class RenderJob:
    def __init__(self, redis: Redis, prefix: str, ticket: Ticket) -> None:
        self._redis = redis
        self._ticket = ticket
        self._presence = presence_key(prefix)
        self._renders, self._lock, _ = keys_of(prefix, ticket["visit"])

    def open_if_needed(self, parsed: Collection[ParseResult], settings: Settings) -> None:
        if any(needs_render(page, page.target.settings(settings)) for page in parsed if _may_render(page, settings)):
            self._set("ticket", msgspec.json.encode(self._ticket))

    def is_open(self) -> bool:
        return bool(self._redis.hexists(self._renders, "ticket"))

    def end(self) -> None:
        self._redis.delete(self._renders)

    def result(self, page_id: str) -> PageResult | bool:
        """Without a result, whether a worker had begun the page."""
        packed = cast(bytes | None, self._redis.hget(self._renders, page_id))
        return msgspec.msgpack.decode(packed, type=PageResult) if packed else packed is not None

    def begin_page(self, page_id: str) -> None:
        self._set(page_id, b"")

    def put_back(self, page_id: str) -> None:
        self._redis.hdel(self._renders, page_id)

    def end_page(self, page: PageResult) -> None:
        self._set(page.target.id, msgspec.msgpack.encode(page))

    @contextmanager
    def held(self) -> Iterator[bool]:
        """Whether the visit is this worker's to render. While it is, the dispatcher sees that it is in good hands."""
        done = threading.Event()
        if not self._redis.set(self._lock, "", nx=True, ex=_SIGN_OF_LIFE_SECONDS):
            yield False
            return

        def keep() -> None:
            while not done.is_set():
                with suppress(RedisError):
                    self._redis.set(self._lock, "", ex=_SIGN_OF_LIFE_SECONDS)
                    self._redis.set(self._presence, "", ex=2 * _SIGN_OF_LIFE_SECONDS)
                done.wait(1)

        heartbeat = threading.Thread(target=keep, daemon=True)
        heartbeat.start()
        try:
            yield True
        finally:
            done.set()
            heartbeat.join()
            with suppress(RedisError):
                self._redis.delete(self._lock)

    def _set(self, field: str, value: bytes) -> None:
        with self._redis.pipeline() as pipe:
            pipe.hset(self._renders, field, value)
            pipe.expire(self._renders, LIFETIME)
            pipe.execute()


def awaits_rendering(servers: Connections, ticket: Ticket) -> bool:
    """It is read from Redis so that a second delivery of `parse`, which finds no pages, takes the same way."""
    return RenderJob(servers.redis, servers.prefix, ticket).is_open()
