"""The browser alone: its requests are answered from a table, and servers of our own watch for any that escape."""

import asyncio
import select
import socket
import time
from types import SimpleNamespace

import psutil
import pytest
from msgspec.structs import replace
from process_watch import is_alive, mentions
from render.rig import need_chromium, shell

from longline.core.errors import LonglineError
from longline.core.settings.model import Settings
from longline.core.urls.resolve import target_of
from longline.net.browser.browser_messages import Answer, NotRendered

SCRIPT = [("Content-Type", "text/javascript")]
WORDS = "Enough of the page's own words to be done with it. " * 5


@pytest.fixture(scope="module")
def renderer():
    need_chromium()
    from longline.net.browser.renderer import Renderer

    renderer = Renderer()
    yield renderer
    renderer.close()


@pytest.fixture
def render(renderer):
    def run(page, answers=(), url="http://site.test/page", wait=lambda: asyncio.sleep(0), **settings):
        async def load(request):
            run.wishes.append(request)
            await wait()
            return dict(answers).get(target_of(request.url), Answer(refusal="not in the table"))

        first = Answer(200, [("Content-Type", "text/html; charset=utf-8")], page)
        return renderer.render(url, first, load, replace(Settings(), **settings))

    run.wishes = []
    return run


def browsers():
    return {child for child in psutil.Process().children(recursive=True) if mentions(child, "chrom")}


def test_only_scripts_styles_and_data_are_asked_for_and_nothing_reaches_the_network(render):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        at, udp_at = (f"127.0.0.1:{listener.getsockname()[1]}" for listener in (tcp, udp))
        markup = f"""
            <link rel=stylesheet href=/style.css><link rel=preconnect href=http://{at}><link rel=prefetch href=/next>
            <link rel=icon href=/icon><img src=/image><video autoplay src=/video></video><iframe src=/frame></iframe>
            <script type=speculationrules>{{"prefetch": [{{"urls": ["/soon"]}}], "prerender": [{{"urls": ["/later"]}}]}}
            </script><script src=/moved.js></script><form action=/form method=post target=_blank></form>"""
        script = f"""
            const tries = [
                () => new WebSocket("ws://{at}/"), () => new WebSocket("ws://localhost:{at.partition(":")[2]}/"),
                () => new EventSource("/events"), () => navigator.sendBeacon("/beacon", "x"), () => open("/window"),
                () => document.forms[0].submit(), () => navigator.serviceWorker.register("/service.js"),
                () => get("/thing", {{method: "DELETE"}}), () => new Worker("/worker.js"), () => alert("Hello"),
                () => get("file://{__file__}").then(say),
            ];
            for (const attempt of tries) try {{ attempt() }} catch {{}}"""
        worker = f'new WebSocket("ws://{at}/"); new WebTransport("https://{udp_at}/"); fetch("/from-worker")'
        answers = {
            "/style.css": Answer(200, [], b"@font-face {font-family: f; src: url(/font)} * {font-family: f}"),
            "/moved.js": Answer(302, [("Location", f"http://{at}/here.js")]),
            "/here.js": Answer(200, SCRIPT, b"document.body.append('Followed.')"),
            "/worker.js": Answer(200, SCRIPT, worker.encode()),
        }
        html = render(shell(script, markup), answers, f"http://{at}/page").html
        assert select.select([tcp, udp], [], [], 0)[0] == []
    assert {target_of(request.url) for request in render.wishes} == {*answers, "/from-worker"}
    assert "Followed." in html
    assert "need_chromium" not in html


def test_the_browsers_flags_alone_keep_webrtc_off_the_network(monkeypatch, render):
    monkeypatch.setattr("longline.net.browser.renderer.WITHOUT_PEERS", "")
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        script = f"""
            const peer = new RTCPeerConnection({{iceServers: [
                {{urls: "stun:127.0.0.1:{udp.getsockname()[1]}"}},
                {{urls: "turn:127.0.0.1:{tcp.getsockname()[1]}?transport=tcp", username: "u", credential: "c"}}]}});
            peer.createDataChannel("data");
            peer.setLocalDescription().then(() => say("offer" + " made"));"""
        assert "offer made" in render(shell(script), url=f"http://127.0.0.1:{tcp.getsockname()[1]}/").html
        assert select.select([tcp, udp], [], [], 0)[0] == []


def test_neither_the_deadline_nor_the_pages_own_timeouts_see_our_waiting(render, monkeypatch):
    leaps = []
    monkeypatch.setattr(
        "longline.net.browser.renderer.time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(leaps))
    )

    async def long_wait():
        await asyncio.sleep(0.2)
        leaps.append(2 * Settings().render_deadline)
        await asyncio.sleep(0.3)

    script = """get("/data", {signal: AbortSignal.timeout(300)}).then(say, say);
                setTimeout(() => say("after " + "an age"), 1500)"""
    rendered = render(shell(script), {"/data": Answer(200, [], WORDS.encode())}, wait=long_wait)
    assert WORDS in rendered.html
    assert "after an age" in rendered.html
    assert rendered.notes == []


def test_a_busy_machine_does_not_run_down_a_pages_first_timeouts(render, monkeypatch):
    from longline.net.browser.renderer import _Tab

    async def settle_late(tab, settle=_Tab._settle):
        await asyncio.sleep(0.5)
        await settle(tab)

    monkeypatch.setattr(_Tab, "_settle", settle_late)
    script = 'get("/data", {signal: AbortSignal.timeout(300)}).then(say, say)'
    rendered = render(shell(script), {"/data": Answer(200, [], WORDS.encode())}, wait=lambda: asyncio.sleep(0.5))
    assert WORDS in rendered.html


def test_the_dom_is_what_a_reader_sees(render):
    script = f"""
        history.pushState(null, "", "/moved/on");
        host.attachShadow({{mode: "open"}}).innerHTML = "<p>Before <slot></slot> after</p>";
        Object.defineProperty(Element.prototype, "outerHTML", {{get: () => "forged"}});
        say("{WORDS}");
        setTimeout(() => location.assign("/elsewhere#part"), 100);"""
    rendered = render(shell(script, "<div id=host>ünd</div><noscript>Turn it on</noscript>"))
    assert '<div id="host"><p>Before ünd after</p></div><noscript></noscript>' in rendered.html
    assert '<base href="http://site.test/moved/on">' in rendered.html
    assert rendered.went_to == "http://site.test/elsewhere"


def test_a_page_that_asks_without_end_is_taken_as_it_stands(render):
    script = 'say("Drawn" + "."); (async () => { for (;;) await get("/more") })()'
    rendered = render(shell(script), {"/more": Answer(200)}, render_max_requests=5)
    assert "Drawn." in rendered.html
    assert rendered.notes == ["rendered in part: it asked for more than 5 requests (render_max_requests)"]
    assert len(render.wishes) == 5


def test_pages_share_no_cookies_and_a_worn_browser_is_replaced(render):
    script = f'say("cookies: [" + document.cookie + "]"); document.cookie = "seen=1"; say("{WORDS}")'
    render(shell(script))
    before = browsers()
    assert "cookies: []" in render(shell(script), render_recycle=1).html
    assert before
    assert not any(map(is_alive, psutil.wait_procs(before, 10)[1]))


def test_a_page_that_takes_too_much_memory_is_ended(render):
    script = "const kept = []; for (;;) if (kept.length < 40) kept.push(new Uint8Array(1e7).fill(1))"
    with pytest.raises(NotRendered, match=r"more than 350 MB \(render_memory\)"):
        render(shell(script), render_memory=350_000_000)


def test_a_page_that_loops_is_ended(render, monkeypatch):
    monkeypatch.setattr("longline.net.browser.renderer._LAST_LOOK_SECONDS", 0.2)
    with pytest.raises(NotRendered, match=r"more than 1 s \(render_deadline\)"):
        render(shell("for (;;);"), render_deadline=1)


def test_a_program_that_is_no_browser_is_named(render):
    with pytest.raises(LonglineError, match="false cannot start"):
        render(shell(""), chromium="false")
