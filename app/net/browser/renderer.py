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
from longline.net.browser.scripts import SERIALISE, STATE, WITHOUT_PEERS
from longline.net.browser.traffic import Load, Traffic

# A page runs on a clock of its own, which stands while a request is out and leaps while nothing happens. So its
# timeouts do not see our gaps, and its timers cost no waiting. These are in milliseconds of that clock.
_STEP = 500
_QUIET = 2000  # without a change or a request, after which a page is done
_LONGEST = 10_000  # which a page gets that keeps changing, or is still all but empty
_LITTLE_TEXT = 200

_FRAME_SECONDS = 0.02  # real time between steps, for animation frames and workers
_STALL_SECONDS = 1.0  # the browser may stop the clock for a request that is long over
_TICK_SECONDS = 0.05
_LAST_LOOK_SECONDS = 5.0
_GROWTH = 0.5  # of render_memory, past which a browser is replaced between pages


class Renderer:
    """Not for a thread that runs an event loop: it has its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._chromium: Chromium | None = None
        self._started_with: object = None

    def render(self, url: str, page: Answer, load: Load, settings: Settings) -> Rendered:
        """Raises NotRendered if the page is at fault, and LonglineError if no browser starts."""
        return self._loop.run_until_complete(self._render(url, page, load, settings))

    def close(self) -> None:
        self._loop.run_until_complete(self._retire())
        self._loop.close()

    async def _render(self, url: str, page: Answer, load: Load, settings: Settings) -> Rendered:
        chromium = await self._browser(settings)
        traffic = Traffic(chromium.network, url, page, load, settings)
        chromium.on_request = traffic.hear
        tab = _Tab(chromium, traffic, settings)
        try:
            return await tab.render(url)
        finally:
            await traffic.close()
            chromium.pages += 1
            worn = chromium.pages >= settings.render_recycle
            if not await tab.close() or worn or chromium.largest_process_bytes() > _GROWTH * settings.render_memory:
                await self._retire()

    async def _browser(self, settings: Settings) -> Chromium:
        wanted = (settings.chromium, settings.render_sandbox)
        if self._chromium is None or not self._chromium.running or self._started_with != wanted:
            await self._retire()
            chromium = Chromium()
            await chromium.start(settings)
            self._chromium, self._started_with = chromium, wanted
        return self._chromium

    async def _retire(self) -> None:
        chromium, self._chromium = self._chromium, None
        if chromium:
            await chromium.stop()


class _Tab:
    _session: CDPSession

    def __init__(self, chromium: Chromium, traffic: Traffic, settings: Settings) -> None:
        self._chromium = chromium
        self._traffic = traffic
        self._settings = settings
        self._context: BrowserContext | None = None
        self._world: int | None = None
        self._stepped = asyncio.Event()
        self._crashed = self._sound = False

    async def render(self, url: str) -> Rendered:
        running = asyncio.create_task(self._run(url))
        try:
            cut = await self._watch(running)
        except Error:
            raise NotRendered("the browser crashed" if self._is_lost() else "the browser would not show it") from None
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
        longest = self._settings.max_page_bytes
        try:
            async with asyncio.timeout(_LAST_LOOK_SECONDS if cut else self._settings.render_deadline):
                html = await self._evaluate(f"{SERIALISE}({json.dumps(url)}, {longest})")
        except (Error, TimeoutError):
            raise NotRendered("the browser crashed" if self._is_lost() else cut or "its DOM cannot be read") from None
        self._sound = True
        notes = [f"rendered in part: {cut}"] if cut else []
        if len(html) >= longest:
            notes.append("the rendered DOM was cut at max_page_bytes")
        return Rendered(html, self._traffic.went_to, self._traffic.missed, notes)

    async def close(self) -> bool:
        """Whether the browser can take another page."""
        if self._sound and self._context:
            with suppress(Error, TimeoutError):
                await asyncio.wait_for(self._context.close(), _LAST_LOOK_SECONDS)
                return True
        return False

    def _is_lost(self) -> bool:
        return self._crashed or not self._chromium.running

    async def _watch(self, running: asyncio.Task[None]) -> str | None:
        """Says which limit ended the page's run, if one did. Time that its requests wait is not the page's own."""
        settings, traffic, each_second = self._settings, self._traffic, Every(1)
        own = waited = 0.0
        while not running.done():
            began, waiting = time.monotonic(), traffic.waiting
            await asyncio.wait([running], timeout=_TICK_SECONDS)
            if waiting or traffic.waiting:
                waited += time.monotonic() - began
            else:
                own += time.monotonic() - began
            if traffic.fault:
                raise traffic.fault
            if self._is_lost():
                raise NotRendered("the browser crashed")
            if each_second() and own + waited > 1 and self._chromium.largest_process_bytes() > settings.render_memory:
                raise NotRendered(f"it took more than {settings.render_memory / 1e6:,.0f} MB (render_memory)")
            if traffic.over:
                return f"it asked for {traffic.over}"
            if own + traffic.slow_seconds > settings.render_deadline:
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
        await page.goto(url, wait_until="commit", timeout=0)
        frame = (await self._session.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._world = (await self._session.send("Page.createIsolatedWorld", {"frameId": frame}))["executionContextId"]
        await self._settle()

    async def _settle(self) -> None:
        before, quiet = None, 0
        for _ in range(_LONGEST // _STEP):
            await self._step()
            digest, shown, ready_state = await self._evaluate(STATE)
            now = (digest, ready_state, self._traffic.requests)
            before, quiet = now, quiet + _STEP if now == before else 0
            if quiet >= _QUIET and shown >= _LITTLE_TEXT and not self._traffic.waiting:
                return

    async def _step(self) -> None:
        self._stepped.clear()
        policy, idle_since = "pauseIfNetworkFetchesPending", time.monotonic()
        clock = {"policy": policy, "budget": _STEP, "maxVirtualTimeTaskStarvationCount": 1000}
        await self._session.send("Emulation.setVirtualTimePolicy", clock)
        while not self._stepped.is_set() or self._traffic.waiting:
            await asyncio.sleep(0.005)
            if self._traffic.waiting:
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
