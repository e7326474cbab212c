"""Intercepts the requests of one page in the browser: blocks most kinds, and has the rest fetched."""

import asyncio
import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress

from playwright.async_api import CDPSession, Error

from longline.core.reasons import Reason
from longline.core.requisites import Needs, Role
from longline.core.settings.model import Settings
from longline.core.urls.resolve import BadUrl, origin_of, resolve
from longline.net.browser.browser_messages import Answer, BrowserRequest
from longline.net.browser.chromium import Event

Loader = Callable[[BrowserRequest], Awaitable[Answer]]  # fetches a subresource

_STATIC_TYPES = ("Script", "Stylesheet")
_DATA_TYPES = ("XHR", "Fetch", "Preflight")
_DATA_METHODS = ("GET", "HEAD", "POST", "OPTIONS")
_BLOCKED_MEDIA = ("image/", "audio/", "video/", "font/")
_ROLES = {"Stylesheet": Role.STYLE, "Script": Role.SCRIPT, "Document": Role.FRAME, "Manifest": Role.MANIFEST}
_ROLES |= dict.fromkeys(("Image", "Media", "Font", "TextTrack", "XHR", "Fetch", "Other"), Role.MEDIA)
_MAX_CONCURRENT = 12
_TOTAL_SIZE_FACTOR = 5  # all that a page loads may be this many times max_page_bytes
_SLOW_AFTER_SECONDS = 2.0  # a server's response time beyond this counts towards render_deadline
# Request headers that our client sets itself, or that would only split the cache.
_NOT_SENT = (
    *("host", "user-agent", "accept-encoding", "accept-language", "connection", "keep-alive", "content-length", "te"),
    *("transfer-encoding", "upgrade", "expect", "cache-control", "pragma", "priority", "referer"),
)
_NOT_SENT_PREFIXES = ("sec-", "proxy-", "if-")
_HIDDEN_RESPONSE_HEADERS = (
    *("content-encoding", "content-length", "transfer-encoding", "connection", "content-disposition", "refresh"),
    *("link", "alt-svc", "speculation-rules", "report-to", "reporting-endpoints", "nel", "accept-ch", "critical-ch"),
)


class RequestInterceptor:
    def __init__(self, network: CDPSession, url: str, page: Answer, load: Loader, settings: Settings) -> None:
        self.went_to: str | None = None
        self.missed: list[tuple[str, Answer]] = []
        self.asked: Needs = {}
        self.requests = 0
        self.pending = 0  # requests that have no response yet
        self.slow_seconds = 0.0
        self.exceeded: str | None = None  # describes the limit, if the page has passed one
        self.error: Exception | None = None  # ours and not the page's, such as Redis being down
        self._network = network
        self._url = url
        self._page = page
        self._load = load
        self._settings = settings
        self._frame: str | None = None
        self._bytes = 0
        self._slots = asyncio.Semaphore(_MAX_CONCURRENT)
        self._tasks: set[asyncio.Task[None]] = set()

    def on_request(self, event: Event) -> None:
        task = asyncio.create_task(self._handle(event))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _note(self, event: Event) -> None:
        """For a batch that archives."""
        request, role = event["request"], _ROLES.get(event["resourceType"])
        is_own_page = role is Role.FRAME and self._frame in (None, event["frameId"])
        if is_own_page or request["url"].endswith("/favicon.ico"):  # the browser's guess, unless the DOM names it
            return
        if role and request["method"] == "GET" and len(self.asked) < self._settings.max_links:
            with suppress(BadUrl):
                self.asked.setdefault(resolve(request["url"], self._url), role)

    async def _handle(self, event: Event) -> None:
        if self._settings.archive:
            self._note(event)
        if event["resourceType"] == "Document":
            await self._reply(event, self._navigate(event))
        elif (request := _subresource_request(event, self._url)) is None:
            await self._reply(event, None)
        elif self.requests >= self._settings.render_max_requests:
            # It gets no reply, as an error could blank the page.
            self.exceeded = f"more than {self.requests} requests (render_max_requests)"
        else:
            self.requests += 1
            self.pending += 1
            try:
                await self._reply(event, await self._fetch(request))
            except Exception as error:
                self.error = error
            finally:
                self.pending -= 1

    def _navigate(self, event: Event) -> Answer:
        """The first navigation loads the page. Later ones get a 204, so frames stay empty and the page cannot leave."""
        if self._frame is None:
            self._frame = event["frameId"]
            return self._page
        if event["frameId"] == self._frame and event["request"]["method"] == "GET":
            with suppress(BadUrl):
                self.went_to = resolve(event["request"]["url"], self._url)
        return Answer(204)

    async def _fetch(self, request: BrowserRequest) -> Answer | None:
        async with self._slots:
            answer = await self._load(request)
        self.slow_seconds += max(answer.seconds - _SLOW_AFTER_SECONDS, 0)
        self._bytes += len(answer.body)
        if self._bytes > _TOTAL_SIZE_FACTOR * self._settings.max_page_bytes:
            self.exceeded = f"more than {_TOTAL_SIZE_FACTOR} times max_page_bytes in all"
        if answer.trouble:
            failure = Answer(answer.status, refusal=answer.refusal, transient=answer.transient)
            self.missed.append((request.url, failure))
        return None if answer.refusal else answer

    async def _reply(self, event: Event, answer: Answer | None) -> None:
        request = {"requestId": event["requestId"]}
        with suppress(Error):  # the page has cancelled the request, or has closed
            if answer is not None:
                shown = [pair for pair in answer.headers if pair[0].lower() not in _HIDDEN_RESPONSE_HEADERS]
                fields = "\0".join(f"{name}: {value}" for name, value in shown).encode("latin-1", "replace")
                phrase = Reason.of_status(answer.status).meaning or "Unknown"  # an application may show it
                reply = {"responseCode": answer.status, "responsePhrase": phrase, "body": _base64(answer.body)}
                with suppress(Error):  # a header that the browser rejects
                    await self._network.send(
                        "Fetch.fulfillRequest", request | reply | {"binaryResponseHeaders": _base64(fields)}
                    )
                    return
            await self._network.send("Fetch.failRequest", request | {"errorReason": "BlockedByClient"})


def _subresource_request(event: Event, page_url: str) -> BrowserRequest | None:
    """None for what adds nothing to a page's text or links: images, media, fonts, beacons, prefetches and the like."""
    request, kind = event["request"], event["resourceType"]
    given = {name.lower(): value for name, value in request["headers"].items()}
    is_worker = kind == "Other" and not given.get("accept", "").startswith(_BLOCKED_MEDIA)
    static = (kind in _STATIC_TYPES or is_worker) and request["method"] == "GET"
    if not (static or (kind in _DATA_TYPES and request["method"] in _DATA_METHODS)):
        return None
    if given.keys() & {"service-worker", "sec-purpose", "purpose"} or given.get("accept") == "text/event-stream":
        return None
    try:
        url = resolve(request["url"], page_url)
    except BadUrl:
        return None
    sent = [pair for pair in given.items() if pair[0] not in _NOT_SENT and not pair[0].startswith(_NOT_SENT_PREFIXES)]
    if "referer" in given:  # only the origin, so that the pages of a site share cached responses
        sent.append(("referer", origin_of(page_url) + "/"))
    parts = (base64.b64decode(entry.get("bytes", "")) for entry in request.get("postDataEntries", ()))
    return BrowserRequest(
        request["method"], url, sent, b"".join(parts) if request["method"] == "POST" else None, static
    )


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
