"""Archives in real pywb and Chromium, with the live site stopped: nothing fails, and each page looks as it did."""

import io
import mimetypes
from pathlib import Path
from urllib.parse import unquote

import pytest
from outside.pywb import assert_valid_wacz, pywb
from PIL import Image, ImageChops
from pipeline.rig import longline
from pipeline.showcase import served, showcase
from playwright.sync_api import sync_playwright
from render.rig import need_chromium

from longline.core.settings.model import Settings
from longline.net.browser.install import require_browser
from longline.testweb import Reply, TestWeb
from longline.testweb.scripted import scripted_site

pytestmark = pytest.mark.outside

MANUAL = Path("/usr/share/doc/python3/html")
MANUAL_PAGES = ("/tutorial/appetite.html", "/index.html", "/library/hashlib.html")


def looks(urls, proxy=None):
    """For each URL, a screenshot and the requests that failed. The browser reaches nothing but loopback."""
    need_chromium()
    found = []
    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"
        browser = playwright.chromium.launch(
            executable_path=require_browser(Settings()), args=[only_loopback], proxy=proxy
        )
        for url in urls:
            page, failed = browser.new_page(viewport={"width": 1100, "height": 900}), []
            page.on("requestfailed", lambda request, failed=failed: failed.append(request.url))
            page.on("response", lambda answer, failed=failed: answer.status >= 400 and failed.append(answer.url))
            page.goto(url, wait_until="networkidle", timeout=120_000)
            page.evaluate("document.fonts.ready")
            found.append((Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB"), failed))
        browser.close()
    return found


def assert_replayed(archive, urls, live):
    """Under its own URLs pywb wraps each script in a block, which breaks some. As a proxy it changes none."""
    with pywb(archive) as base:
        assert [failed for _, failed in looks([base + urls[0]])] == [[]]
        replayed = looks(urls, {"server": base.removesuffix("/site/")})
    for url, (was, failed_live), (now, failed) in zip(urls, live, replayed, strict=True):
        was.save(archive.with_name("live.png"))  # to look at, should they differ
        now.save(archive.with_name("replayed.png"))
        assert (failed_live, failed) == ([], []), url
        assert len(was.getcolors(1 << 24)) > 20, "a blank page would match anything"
        assert (now.size, ImageChops.difference(was, now).getbbox()) == (was.size, None), url


def archive(tmp_path, name, *arguments):
    options = ("--archive", "--delay", "0", "--set", "allow_networks=127.0.0.0/8", "--data", tmp_path / "data")
    done = longline("crawl", *arguments, *options, "-o", tmp_path / name)
    assert done.returncode == 0, done.stderr
    assert "lacks" not in done.stdout + done.stderr
    return tmp_path / name


def test_a_page_with_every_sort_of_requisite(tmp_path):
    font = next(Path("/usr/share/fonts").rglob("*Mono*.ttf"))
    with TestWeb() as web:
        site = web.site(address="127.3.0.1")
        showcase(site, web.site(address="127.3.0.2"), font.read_bytes())
        live = looks([site.url()])
        wacz = archive(tmp_path, "site.wacz", site.url())
    assert_valid_wacz(wacz)
    assert_replayed(wacz, [site.url()], live)


def test_a_page_that_its_scripts_draw(tmp_path):
    with TestWeb() as web:
        site = web.site(address="127.3.0.3")
        urls = list(map(site.url, scripted_site(site, 2)))
        site.route("/static/photo.jpg", served((MANUAL / "_static/og-image.png").read_bytes(), "image/png"))
        site.route("/static/own.woff2", served(b"", "font/woff2"))
        live = looks(urls)
        warc = archive(tmp_path, "site.warc.gz", site.url(), "--set", "render=auto")
    assert_replayed(warc, urls, live)


def test_a_part_of_pythons_manual(tmp_path):
    def from_the_manual(request):
        path = MANUAL / unquote(request.target.partition("?")[0]).lstrip("/")
        if not path.is_file():
            return Reply(status=404)
        return served(path.read_bytes(), mimetypes.guess_type(path)[0] or "application/octet-stream")(request)

    assert MANUAL.is_dir(), "install Debian's python3-doc"
    with TestWeb() as web:
        site = web.site(address="127.3.0.4")
        site.fallback(from_the_manual)
        urls = list(map(site.url, MANUAL_PAGES))
        live = looks(urls)
        warc = archive(tmp_path, "manual.warc.gz", *urls, "--max-depth", "0")
    assert_replayed(warc, urls, live)
