"""One Chromium that has no way to the network, started when it is needed and replaced before it grows."""

import asyncio
import os
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil
from playwright.async_api import Browser, CDPSession, Error, Playwright, async_playwright

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.core.settings.model import Settings
from longline.net.browser.install import require_browser

_START_SECONDS = 60.0
_STOP_SECONDS = 5.0
_LONGEST_TMPDIR = 25  # the browser makes a socket two folders further down, and such paths end at about 100 bytes
# What the interception of requests does not see meets a proxy that has no address, as no name or number resolves.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--no-pings",
)
_FRUGAL = ("--blink-settings=imagesEnabled=false", "--disable-remote-fonts", "--disable-gpu", "--disable-3d-apis")
# This list takes the place of Playwright's, so it repeats what matters of that.
_FEATURES_OFF = (
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "AvoidUnnecessaryBeforeUnloadCheckSync", "PaintHolding"),
    *("MediaRouter", "OptimizationHints", "NetworkTimeServiceQuerying", "PreconnectToSearch", "LensOverlay"),
    # Each new window would start processes for these, at a third of a page's cost.
    *("AimEnabled", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
)
# Outlives a worker that is killed. It is told the browser's id, and removes the folder once both have gone.
_SWEEPER = """read browser; read _; n=0
while [ $((n += 1)) -lt 100 ] && ps -o stat= -p "$browser" | grep -q '^ *[^Z ]'; do sleep 0.1; done
sleep 0.2; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }"""

Event = dict[str, Any]


class Chromium:
    """Use it on one event loop, for one page at a time. `on_request` hears every request of that page."""

    browser: Browser
    network: CDPSession

    def __init__(self) -> None:
        self.pages = 0
        self.on_request: Callable[[Event], None] = lambda event: None
        self._driver: Playwright | None = None
        self._sweeper: subprocess.Popen[bytes] | None = None
        self._roots: list[psutil.Process] = []

    async def start(self, settings: Settings) -> None:
        """Raises LonglineError, which names the cause."""
        program, sandboxed = require_browser(settings), settings.render_sandbox and os.geteuid() != 0
        short = len(tempfile.gettempdir()) <= _LONGEST_TMPDIR
        folder = tempfile.mkdtemp(prefix="longline-browser-", dir=None if short else "/tmp")
        quiet = subprocess.DEVNULL
        self._sweeper = subprocess.Popen(
            ["/bin/sh", "-c", _SWEEPER, folder],
            stdin=subprocess.PIPE,
            stdout=quiet,
            stderr=quiet,
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self._start_driver(folder)
                await self._launch(program, sandboxed, folder)
        except (Error, TimeoutError) as error:
            await self.stop()
            if sandboxed and "sandbox" in str(error).lower():
                cause = "its sandbox does not work here; allow user namespaces, or set render_sandbox=false"
            else:
                cause = one_line(str(error).partition("\n")[0], 200) or "it does not answer"
            raise LonglineError(f"{program} cannot start: {cause}") from None

    @property
    def running(self) -> bool:
        return self._driver is not None and self.browser.is_connected() and all(map(_is_alive, self._roots))

    def processes(self) -> list[psutil.Process]:
        found = set(self._roots)
        for root in self._roots:
            with suppress(psutil.Error):
                found.update(root.children(recursive=True))
        return list(found)

    def largest_process_bytes(self) -> int:
        largest = 0
        for process in self.processes():
            with suppress(psutil.Error):
                largest = max(largest, process.memory_info().rss)
        return largest

    async def stop(self) -> None:
        """By force, as a browser may be past answering, and it has nothing to save."""
        driver, self._driver = self._driver, None
        processes = self.processes()
        for process in processes:
            if process not in self._roots[:1]:
                with suppress(psutil.Error):
                    process.kill()
        with suppress(Exception):  # the driver may have died too
            if driver:
                await asyncio.wait_for(driver.stop(), _STOP_SECONDS)
        for process in self._roots:
            with suppress(psutil.Error):
                process.kill()
        self._roots = []
        if self._sweeper and self._sweeper.stdin:
            self._sweeper.stdin.close()
            self._sweeper = None  # `subprocess` reaps it when it starts the next one

    async def _start_driver(self, folder: str) -> None:
        """Playwright's driver takes this process's environment, and makes the browser's profile in its TMPDIR."""
        known, before = set(psutil.Process().children()), os.environ.get("TMPDIR")
        os.environ["TMPDIR"] = folder
        try:
            self._driver = await async_playwright().start()
        finally:
            if before is None:
                del os.environ["TMPDIR"]
            else:
                os.environ["TMPDIR"] = before
            self._roots = list(set(psutil.Process().children()) - known)

    async def _launch(self, program: str, sandboxed: bool, folder: str) -> None:
        assert self._driver is not None
        # The corpus's URLs and keys are in our environment, and are no business of a process that runs strangers' code.
        environment: dict[str, str | float | bool] = dict.fromkeys(("HOME", "TMPDIR"), folder)
        environment |= {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        flags = [*_NO_NETWORK, *_FRUGAL, f"--disable-features={','.join(_FEATURES_OFF)}"]
        self.browser = await self._driver.chromium.launch(
            executable_path=program, args=flags, env=environment, chromium_sandbox=sandboxed
        )
        self._roots += [child for root in self._roots for child in root.children()]
        assert self._sweeper and self._sweeper.stdin
        os.write(self._sweeper.stdin.fileno(), b"%d\n" % self._roots[-1].pid)
        # Playwright's own routes miss the hops of redirects and pass every CORS check. The browser's miss nothing.
        self.network = await self.browser.new_browser_cdp_session()
        self.network.on("Fetch.requestPaused", lambda event: self.on_request(event))
        await self.network.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
