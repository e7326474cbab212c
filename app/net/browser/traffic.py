"""Answers the requests of one page in the browser: refuses most kinds, and has the rest fetched."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress

from playwright.async_api import CDPSession, Error

from longline.core.settings.model import Settings
from longline.core.urls.resolve import BadUrl, origin_of, resolve
from longline.net.browser.browser_messages import Answer, Wish
from longline.net.browser.chromium import Event

Load = Callable[[Wish], Awaitable[Answer]]

_STATIC = ("Script", "Stylesheet")
_DATA = ("XHR", "Fetch", "Preflight")
_DATA_METHODS = ("GET", "HEAD", "POST", "OPTIONS")
_NOT_LOADED = ("image/", "audio/", "video/", "font/")
_AT_ONCE = 12
_PAGE_SIZES = 5  # all that a page loads may be this many times max_page_bytes
_PROMPT_SECONDS = 2.0  # what a server takes beyond this is held against the deadline
# Our fetcher sets these itself, or they would only split the cache.
_NOT_SENT = (
    *("host", "user-agent", "accept-encoding", "accept-language", "connection", "keep-alive", "content-length", "te"),
    *("transfer-encoding", "upgrade", "expect", "cache-control", "pragma", "priority", "referer"),
)
_NOT_SENT_STARTS = ("sec-", "proxy-", "if-")
_NOT_SHOWN = (
    *("content-encoding", "content-length", "transfer-encoding", "connection", "content-disposition", "refresh"),
    *("link", "alt-svc", "speculation-rules", "report-to", "reporting-endpoints", "nel", "accept-ch", "critical-ch"),
)


class Traffic:
    def __init__(self, network: CDPSession, url: str, page: Answer, load: Load, settings: Settings) -> None:
        self.went_to: str | None = None
        self.missed: list[tuple[str, Answer]] = []
        self.requests = 0
        self.waiting = 0  # of them
        self.slow_seconds = 0.0
        self.over: str | None = None  # the limit that the page has passed
        self.fault: Exception | None = None  # of ours, such as a Redis that is away
        self._network = network
        self._url = url
        self._page = page
        self._load = load
        self._settings = settings
        self._frame: str | None = None
        self._bytes = 0
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._tasks: set[asyncio.Task[None]] = set()

    def hear(self, event: Event) -> None:
        task = asyncio.create_task(self._answer(event))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _answer(self, event: Event) -> None:
        if event["resourceType"] == "Document":
            await self._reply(event, self._navigate(event))
        elif (wish := _wish_of(event, self._url)) is None:
            await self._reply(event, None)
        elif self.requests >= self._settings.render_max_requests:
            self.over = f"more than {self.requests} requests (render_max_requests)"  # an error could blank the page
        else:
            self.requests += 1
            self.waiting += 1
            try:
                await self._reply(event, await self._fetch(wish))
            except Exception as error:
                self.fault = error
            finally:
                self.waiting -= 1

    def _navigate(self, event: Event) -> Answer:
        """The first is the page itself. Frames stay empty, and a 204 keeps a page that would leave where it is."""
        if self._frame is None:
            self._frame = event["frameId"]
            return self._page
        if event["frameId"] == self._frame and event["request"]["method"] == "GET":
            with suppress(BadUrl):
                self.went_to = resolve(event["request"]["url"], self._url)
        return Answer(204)

    async def _fetch(self, wish: Wish) -> Answer | None:
        async with self._room:
            answer = await self._load(wish)
        self.slow_seconds += max(answer.seconds - _PROMPT_SECONDS, 0)
        self._bytes += len(answer.body)
        if self._bytes > _PAGE_SIZES * self._settings.max_page_bytes:
            self.over = f"more than {_PAGE_SIZES} times max_page_bytes in all"
        if answer.trouble:
            self.missed.append((wish.url, Answer(answer.status, refusal=answer.refusal, transient=answer.transient)))
        return None if answer.refusal else answer

    async def _reply(self, event: Event, answer: Answer | None) -> None:
        request = {"requestId": event["requestId"]}
        with suppress(Error):  # the page has given the request up, or has gone
            if answer is not None:
                shown = [pair for pair in answer.headers if pair[0].lower() not in _NOT_SHOWN]
                fields = "\0".join(f"{name}: {value}" for name, value in shown).encode("latin-1", "replace")
                reply = {"responseCode": answer.status, "responsePhrase": "OK", "body": _base64(answer.body)}
                with suppress(Error):  # a header that the browser will not have
                    await self._network.send(
                        "Fetch.fulfillRequest", request | reply | {"binaryResponseHeaders": _base64(fields)}
                    )
                    return
            await self._network.send("Fetch.failRequest", request | {"errorReason": "BlockedByClient"})


def _wish_of(event: Event, page_url: str) -> Wish | None:
    """None for what adds nothing to a page's text or links: images, media, fonts, beacons, prefetches and the like."""
    request, kind = event["request"], event["resourceType"]
    given = {name.lower(): value for name, value in request["headers"].items()}
    is_worker = kind == "Other" and not given.get("accept", "").startswith(_NOT_LOADED)
    static = (kind in _STATIC or is_worker) and request["method"] == "GET"
    if not (static or (kind in _DATA and request["method"] in _DATA_METHODS)):
        return None
    if given.keys() & {"service-worker", "sec-purpose", "purpose"} or given.get("accept") == "text/event-stream":
        return None
    try:
        url = resolve(request["url"], page_url)
    except BadUrl:
        return None
    sent = [pair for pair in given.items() if pair[0] not in _NOT_SENT and not pair[0].startswith(_NOT_SENT_STARTS)]
    if "referer" in given:  # only the origin, so that the pages of a site share their answers
        sent.append(("referer", origin_of(page_url) + "/"))
    parts = (base64.b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
    return Wish(request["method"], url, sent, b"".join(parts) if request["method"] == "POST" else None, static)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
