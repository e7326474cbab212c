"""Starts and stops one Chromium process that has no network access."""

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
# Any traffic that escapes request interception goes to a proxy that does not exist, and no name or address resolves.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--no-pings",
)
_NO_GRAPHICS = ("--blink-settings=imagesEnabled=false", "--disable-remote-fonts", "--disable-gpu", "--disable-3d-apis")
# This list replaces Playwright's own --disable-features, so it repeats the entries of that list that matter.
_FEATURES_OFF = (
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "AvoidUnnecessaryBeforeUnloadCheckSync", "PaintHolding"),
    *("MediaRouter", "OptimizationHints", "NetworkTimeServiceQuerying", "PreconnectToSearch", "LensOverlay"),
    # Each new window would start processes for these, at a third of a page's cost.
    *("AimEnabled", "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "WebUIOmniboxFullPopup", "InitialWebUI"),
    *("PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
)
# Outlives a worker that is killed. It reads the browser's pid, and removes the profile once both have exited.
_CLEANUP_SCRIPT = """read browser; read _; n=0
while [ $((n += 1)) -lt 100 ] && ps -o stat= -p "$browser" | grep -q '^ *[^Z ]'; do sleep 0.1; done
sleep 0.2; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }"""

Event = dict[str, Any]


class Chromium:
    """Use it on one event loop, for one page at a time. `on_request` is called for each request of that page."""

    browser: Browser
    network: CDPSession

    def __init__(self) -> None:
        self.pages = 0
        self.on_request: Callable[[Event], None] = lambda event: None
        self._driver: Playwright | None = None
        self._cleanup: subprocess.Popen[bytes] | None = None
        self._root_processes: list[psutil.Process] = []

    async def start(self, settings: Settings) -> None:
        """Raises LonglineError, which names the cause."""
        program, sandboxed = require_browser(settings), settings.render_sandbox and os.geteuid() != 0
        short = len(tempfile.gettempdir()) <= _LONGEST_TMPDIR
        folder = tempfile.mkdtemp(prefix="longline-browser-", dir=None if short else "/tmp")
        quiet = subprocess.DEVNULL
        self._cleanup = subprocess.Popen(
            ["/bin/sh", "-c", _CLEANUP_SCRIPT, folder],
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
        return self._driver is not None and self.browser.is_connected() and all(map(_is_alive, self._root_processes))

    def processes(self) -> list[psutil.Process]:
        found = set(self._root_processes)
        for root in self._root_processes:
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
        """Kills the browser, since it may be hung and has nothing to save."""
        driver, self._driver = self._driver, None
        processes = self.processes()
        for process in processes:
            if process not in self._root_processes[:1]:
                with suppress(psutil.Error):
                    process.kill()
        with suppress(Exception):  # the driver may have died too
            if driver:
                await asyncio.wait_for(driver.stop(), _STOP_SECONDS)
        for process in self._root_processes:
            with suppress(psutil.Error):
                process.kill()
        self._root_processes = []
        if self._cleanup and self._cleanup.stdin:
            self._cleanup.stdin.close()
            self._cleanup = None  # `subprocess` reaps it when it starts the next one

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
            self._root_processes = list(set(psutil.Process().children()) - known)

    async def _launch(self, program: str, sandboxed: bool, folder: str) -> None:
        assert self._driver is not None
        # Our environment holds server URLs and keys, which a process that runs untrusted code must not see.
        environment: dict[str, str | float | bool] = dict.fromkeys(("HOME", "TMPDIR"), folder)
        environment |= {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
        flags = [*_NO_NETWORK, *_NO_GRAPHICS, f"--disable-features={','.join(_FEATURES_OFF)}"]
        self.browser = await self._driver.chromium.launch(
            executable_path=program, args=flags, env=environment, chromium_sandbox=sandboxed
        )
        self._root_processes += [child for root in self._root_processes for child in root.children()]
        assert self._cleanup and self._cleanup.stdin
        os.write(self._cleanup.stdin.fileno(), b"%d\n" % self._root_processes[-1].pid)
        # Playwright's own routes miss the hops of redirects and skip CORS checks. The DevTools protocol does not.
        self.network = await self.browser.new_browser_cdp_session()
        self.network.on("Fetch.requestPaused", lambda event: self.on_request(event))
        await self.network.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
