"""Renders one page at a time, each in a fresh profile, within its limits."""

import asyncio
import json
import time
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, CDPSession, Error

from longline.core.settings.model import Settings
from longline.core.timer import Every
from longline.net.browser.browser_messages import Answer, NotRendered, Rendered
from longline.net.browser.chromium import Chromium
from longline.net.browser.interceptor import Loader, RequestInterceptor
from longline.net.browser.scripts import PAGE_STATE, SERIALISE, WITHOUT_PEERS

# A page runs on Chromium's virtual time, which pauses while a request is pending and skips ahead while the page is
# idle. So its timeouts do not see our politeness delays, and its timers cost no waiting. These are virtual times.
_STEP_MS = 500
_QUIET_MS = 2000  # a page is done after this long without a change or a request
_LONGEST_MS = 10_000  # for a page that keeps changing, or still has almost no text
_LEAST_TEXT_LENGTH = 200

_FRAME_SECONDS = 0.02  # real time between steps, for animation frames and workers
_STALL_SECONDS = 1.0  # the browser may keep virtual time paused for a request that has long ended
_POLL_SECONDS = 0.05
_LAST_LOOK_SECONDS = 5.0  # to read the DOM of a page that has passed a limit, and to close a tab
_RECYCLE_MEMORY_SHARE = 0.5  # of render_memory, past which a browser is replaced between pages


class Renderer:
    """It runs its own event loop, so do not call it from a thread that runs one."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._chromium: Chromium | None = None
        self._started_with: object = None

    def render(self, url: str, page: Answer, load: Loader, settings: Settings) -> Rendered:
        """Raises NotRendered if the page is at fault, and LonglineError if no browser starts."""
        return self._loop.run_until_complete(self._render(url, page, load, settings))

    def close(self) -> None:
        self._loop.run_until_complete(self._stop_browser())
        self._loop.close()

    async def _render(self, url: str, page: Answer, load: Loader, settings: Settings) -> Rendered:
        chromium = await self._browser(settings)
        interceptor = RequestInterceptor(chromium.network, url, page, load, settings)
        chromium.on_request = interceptor.on_request
        tab = _Tab(chromium, interceptor, settings)
        try:
            return await tab.render(url)
        finally:
            await interceptor.close()
            chromium.pages += 1
            recycle = chromium.pages >= settings.render_recycle
            most_bytes = _RECYCLE_MEMORY_SHARE * settings.render_memory
            if not await tab.close() or recycle or chromium.largest_process_bytes() > most_bytes:
                await self._stop_browser()

    async def _browser(self, settings: Settings) -> Chromium:
        wanted = (settings.chromium, settings.render_sandbox)
        if self._chromium is None or not self._chromium.running or self._started_with != wanted:
            await self._stop_browser()
            chromium = Chromium()
            await chromium.start(settings)
            self._chromium, self._started_with = chromium, wanted
        return self._chromium

    async def _stop_browser(self) -> None:
        chromium, self._chromium = self._chromium, None
        if chromium:
            await chromium.stop()


class _Tab:
    _session: CDPSession

    def __init__(self, chromium: Chromium, interceptor: RequestInterceptor, settings: Settings) -> None:
        self._chromium = chromium
        self._interceptor = interceptor
        self._settings = settings
        self._context: BrowserContext | None = None
        self._world: int | None = None  # the id of the isolated world in which our scripts run
        self._stepped = asyncio.Event()
        self._crashed = self._healthy = False

    async def render(self, url: str) -> Rendered:
        running = asyncio.create_task(self._run(url))
        try:
            limit = await self._enforce_limits(running)
        except Error:
            raise NotRendered("the browser crashed" if self._is_dead() else "the browser would not show it") from None
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
        longest = self._settings.max_page_bytes
        try:
            async with asyncio.timeout(_LAST_LOOK_SECONDS if limit else self._settings.render_deadline):
                html = await self._evaluate(f"{SERIALISE}({json.dumps(url)}, {longest})")
        except (Error, TimeoutError):
            raise NotRendered("the browser crashed" if self._is_dead() else limit or "its DOM cannot be read") from None
        self._healthy = True
        seen = self._interceptor
        return Rendered(html, seen.went_to, seen.missed, limit, len(html) >= longest, seen.asked)

    async def close(self) -> bool:
        """Whether the browser can take another page."""
        if self._healthy and self._context:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self._context.close(), _LAST_LOOK_SECONDS)
                return True
        return False

    def _is_dead(self) -> bool:
        return self._crashed or not self._chromium.running

    async def _enforce_limits(self, running: asyncio.Task[None]) -> str | None:
        """Says which limit ended the page's run, if one did. Waiting for requests is timed apart from running."""
        settings, interceptor, each_second = self._settings, self._interceptor, Every(1)
        ran = waited = 0.0
        while not running.done():
            began, waiting = time.monotonic(), interceptor.pending
            await asyncio.wait([running], timeout=_POLL_SECONDS)
            if waiting or interceptor.pending:
                waited += time.monotonic() - began
            else:
                ran += time.monotonic() - began
            if interceptor.error:
                raise interceptor.error
            if self._is_dead():
                raise NotRendered("the browser crashed")
            if each_second() and ran + waited > 1 and self._chromium.largest_process_bytes() > settings.render_memory:
                raise NotRendered(f"it took more than {settings.render_memory / 1e6:,.0f} MB (render_memory)")
            if interceptor.exceeded:
                return f"it asked for {interceptor.exceeded}"
            if ran + interceptor.slow_seconds > settings.render_deadline:
                return f"it ran for more than {settings.render_deadline:g} s (render_deadline)"
            if waited > settings.render_patience:
                return f"its requests took more than {settings.render_patience:g} s (render_patience)"
        running.result()
        return None

    async def _run(self, url: str) -> None:
        self._context = await self._chromium.browser.new_context(
            user_agent=self._settings.agent, viewport={"width": 1280, "height": 2000}, accept_downloads=False
        )
        await self._context.add_init_script(WITHOUT_PEERS)
        page = await self._context.new_page()
        page.on("crash", lambda _: setattr(self, "_crashed", True))
        self._session = await self._context.new_cdp_session(page)
        self._session.on("Emulation.virtualTimeBudgetExpired", lambda _: self._stepped.set())
        # Or its first timeouts would run on real time, for as long as a busy machine takes to reach the first step.
        await self._session.send("Emulation.setVirtualTimePolicy", {"policy": "pause"})
        await page.goto(url, wait_until="commit", timeout=0)
        frame = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._world = (await self._session.send("Page.createIsolatedWorld", {"frameId": frame}))["executionContextId"]
        await self._settle()

    async def _settle(self) -> None:
        """Advances virtual time until the page has stopped changing."""
        before, quiet = None, 0
        for _ in range(_LONGEST_MS // _STEP_MS):
            await self._step()
            digest, text_length, ready_state = await self._evaluate(PAGE_STATE)
            now = (digest, ready_state, self._interceptor.requests)
            before, quiet = now, quiet + _STEP_MS if now == before else 0
            if quiet >= _QUIET_MS and text_length >= _LEAST_TEXT_LENGTH and not self._interceptor.pending:
                return

    async def _step(self) -> None:
        self._stepped.clear()
        policy, idle_since = "pauseIfNetworkFetchesPending", time.monotonic()
        clock = {"policy": policy, "budget": _STEP_MS, "maxVirtualTimeTaskStarvationCount": 1000}
        await self._session.send("Emulation.setVirtualTimePolicy", clock)
        while not self._stepped.is_set() or self._interceptor.pending:
            await asyncio.sleep(0.005)
            if self._interceptor.pending:
                idle_since = time.monotonic()
            elif policy != "advance" and time.monotonic() - idle_since > _STALL_SECONDS:
                policy = "advance"
                await self._session.send("Emulation.setVirtualTimePolicy", {"policy": policy})
        await asyncio.sleep(_FRAME_SECONDS)

    async def _evaluate(self, script: str) -> Any:
        if self._world is None:
            raise TimeoutError
        options = {"expression": script, "contextId": self._world, "returnByValue": True}
        result = await self._session.send("Runtime.evaluate", options)
        if "exceptionDetails" in result:
            raise NotRendered("its DOM cannot be read")
        return result["result"]["value"]
