"""The console's jobs, done in Chromium as a user would."""

import csv
import re
import shutil

import pytest
from pipeline.rig import fetched, free_port, markup, page, running, tree, wait_until
from playwright.sync_api import expect, sync_playwright
from render.rig import need_chromium
from web.rig import Client

from longline.testweb import Reply, html
from longline.testweb.generated import article

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser(served):
    """After the server, at which `--fast` skips: Playwright would make an error of that skip."""
    need_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser, served):
    """Signed in by the link of `up`. Nothing may go wrong in it, or be loaded from elsewhere."""
    with browser.new_context(base_url=served.base) as context:
        context.set_default_timeout(90_000)
        tab, troubles = context.new_page(), []
        tab.on("pageerror", troubles.append)
        tab.on("dialog", troubles.append)
        tab.on(
            "console",
            lambda message: message.type != "error" or "status of 4" in message.text or troubles.append(message.text),
        )
        tab.on("request", lambda request: request.url.startswith(served.base) or troubles.append(request.url))
        tab.goto(served.link)
        yield tab
        assert troubles == []


def press(tab, name):
    tab.get_by_role("button", name=name, exact=True).or_(tab.get_by_role("link", name=name, exact=True)).first.click()


def figure(tab, name):
    return tab.locator(".figures div", has_text=name).locator("dd")


def test_a_first_crawl_is_started_by_keyboard_and_watched_live(tab, site):
    tree(site, 8)
    expect(tab.locator("h1")).to_have_text("Nothing has been crawled yet")
    site.route("/robots.txt", Reply.text("User-agent: *\nCrawl-delay: 1"))
    tab.keyboard.press("Tab")
    for key in ("Enter", "Tab"):  # past the menu
        tab.keyboard.press(key)
    tab.keyboard.type(site.url())
    for key in ("Tab", "Tab", *"first", "Enter"):
        tab.keyboard.press(key)
    expect(tab.locator("h1")).to_contain_text("first")
    tab.evaluate("window.notReloaded = true")
    tab.get_by_role("button", name="Recrawl now").focus()
    expect(tab.locator("h1")).to_have_text("first done")
    expect(figure(tab, "Documents")).to_have_text("8")
    expect(tab.locator(".chart rect").first).to_be_visible()
    expect(tab.get_by_role("button", name="Recrawl now")).to_be_focused()
    assert tab.evaluate("window.notReloaded")


def test_what_holds_a_crawl_back_is_said_and_can_be_lifted(tab, api, site):
    site.route("/", page())
    tab.goto(f"/hosts/{site.host}")
    press(tab, "Pause")
    expect(tab.get_by_role("status")).to_have_text(f"Paused {site.host}.")
    api.ok("POST", "/batches", {"urls": [site.url()], "name": "held"})
    tab.goto("/batches/held")
    expect(tab.locator(".findings")).to_contain_text(site.host)
    press(tab, "Its hosts")
    press(tab, site.host)
    tab.get_by_label("Seconds between requests").fill("soon")
    press(tab, "Save the gap")
    expect(tab.get_by_label("Seconds between requests")).to_have_accessible_description(re.compile("expected a number"))
    tab.get_by_label("Seconds between requests").fill("0.25")
    press(tab, "Save the gap")
    expect(figure(tab, "Gap")).to_have_text("250 ms")
    press(tab, "Resume")
    assert api.finished("held")["progress"]["stored"] == 1


def test_errors_stand_beside_their_fields_and_a_saved_table_starts_a_crawl(tab, api, site, tmp_path):
    site.route("/a", page())
    site.route("/b", page())
    tab.goto("/new")
    tab.get_by_label("URLs to start from").fill(f"{site.url('/a')}\nhttp://[oops")
    tab.get_by_label("At most this many pages").fill("many")
    tab.get_by_label("Fetch pages again").select_option(label="By my own rule")
    tab.get_by_role("textbox", name="My own rule").fill("61 6 * * *")
    press(tab, "Start the crawl")
    expect(tab.get_by_label("URLs to start from")).to_be_focused()
    for label, words in (
        ("URLs to start from", "Line 2"),
        ("At most this many pages", "number"),
        ("My own rule", "cron"),
    ):
        expect(tab.get_by_role("textbox", name=label)).to_have_accessible_description(re.compile(words))
    (tmp_path / "list.csv").write_text(f"Title;URL\r\nÄ;{site.url('/a')}\r\nB;{site.url('/b')}\r\n", "utf-16")
    tab.get_by_label("URLs to start from").clear()
    tab.get_by_label("Or a file of URLs").set_input_files(tmp_path / "list.csv")
    tab.get_by_label("At most this many pages").fill("1,000")
    tab.get_by_role("textbox", name="My own rule").fill("0 6 * * * Europe/Berlin")
    tab.get_by_label("Also keep styles").check()
    press(tab, "Start the crawl")
    expect(tab.get_by_role("status")).to_have_text("Queued 2 seeds.")
    batch = api.finished(site.host)
    assert (batch["progress"]["stored"], batch["max_pages"], batch["recrawl"]) == (2, 1000, "0 6 * * * Europe/Berlin")
    assert batch["settings"]["archive"] is True


def test_failures_are_retried_and_a_batch_is_deleted_only_once_confirmed(tab, api, site):
    site.route("/", page("/late"))
    api.crawl(site.url(), name="a/b #c")
    site.route("/late", page())
    tab.goto("/failures")
    own = tab.locator("section", has_text="a/b #c")
    expect(own).to_contain_text("http_404 Not Found")
    own.get_by_role("button", name="Retry failures").click()
    expect(figure(tab, "Documents")).to_have_text("2")
    press(tab, "Delete…")
    expect(tab.locator("main")).to_contain_text("This erases 2 pages, with 3 versions and their stored bytes.")
    press(tab, "Keep it")
    press(tab, "Delete…")
    assert api.read("/why", url=site.url())["state"] == "stored"
    press(tab, "Delete for good")
    wait_until(lambda: api.read("/why", url=site.url())["state"] == "unknown")


def test_a_document_is_found_compared_and_downloaded(tab, api, site):
    rest = article("wharf", 120)
    site.route("/", html("Wharf", f"The ferry to Zanzibar leaves at nine.\n\n{rest}"))
    api.crawl(site.url(), name="wharf")
    site.route("/", html("Wharf", f"The ferry to Zanzibar leaves at noon.\n\n{rest}"))
    api.ok("POST", "/batches/wharf/recrawl")
    api.finished("wharf")
    press(tab, "Search")
    tab.get_by_label("Words").fill("zanzibar")
    tab.keyboard.press("Enter")
    expect(tab.locator("mark")).to_have_text("Zanzibar")
    press(tab, "Wharf")
    with tab.expect_download() as download:
        press(tab, "Markdown")
    assert "leaves at noon" in download.value.path().read_text()
    press(tab, "Compare")
    expect(tab.locator("del mark, ins mark")).to_have_text(["nine", "noon"])
    press(tab, "Downloads")
    tab.get_by_label("Batch").select_option("wharf")
    with tab.expect_download() as download:
        press(tab, "Download")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        assert [row["title"] for row in csv.DictReader(file)] == ["Wharf"]


def test_selectors_are_previewed_then_saved_and_applied_without_a_request(tab, api, site):
    for target in ("/", "/other"):
        text = (
            f"<p>{article(site.url(target), 90)}</p><p class=ad>Buy a boat from our yard before the winter comes.</p>"
        )
        site.route(target, markup(f"<title>Yard</title><nav><a href=/other>More</a></nav><main>{text}</main><b>12</b>"))
    api.crawl(site.url())
    tab.goto(f"/document?url={site.url()}")
    press(tab, "What was kept and dropped")
    expect(tab.locator(".dropped", has_text="More")).to_be_visible()
    tab.get_by_label("Leave out what matches").fill("p[")
    press(tab, "Preview")
    expect(tab.get_by_label("Leave out what matches")).to_have_attribute("aria-invalid", "true")
    tab.get_by_label("Leave out what matches").fill(".ad\n.absent")
    tab.get_by_label("Fields").fill("price = b")
    press(tab, "Preview")
    expect(tab.locator(".dropped", has_text="Buy a boat")).to_be_visible()
    expect(tab.locator(".error")).to_have_text(".absent matches nothing on 2 of these pages.")
    assert "Buy a boat" in api.read("/document", url=site.url())["text"]
    press(tab, "Save and reprocess")
    wait_until(lambda: [one["fields"] for one in api.every("/documents", host=site.host)] == [{"price": "12"}] * 2)
    tab.reload()
    expect(tab.locator(".markdown")).not_to_contain_text("Buy a boat")
    assert fetched(site) == ["/", "/other"]


def test_crawled_markup_stays_text_and_every_page_fits_a_phone(tab, served, api, site):
    tag = f"&lt;img src={site.url('/seen')} onerror=alert(1)&gt;&lt;script&gt;alert(2)&lt;/script&gt;"
    long = "/" + "long" * 60
    body = f"""<title>"&gt;{tag}</title><meta name=description content="{tag}"><main><p>{tag} {article("markup", 90)}
        <a href="javascript:alert(3)">one</a> [two](javascript:alert(4)) <img src="/seen" alt="{tag}">
        <a href={long}>x</a><table><tr><th>{tag}<th align=right>{"wide" * 40}<tr><td>1<td>2</table>
        <script>alert(5)</script></main>"""
    site.route("/", markup(body))
    name = "<b>" + "name" * 30
    api.crawl(site.url(), name=name)
    api.ok("PATCH", f"/hosts/{site.host}", {"fields": {"title": "title"}})
    api.ok("POST", "/reprocess", {"host": [site.host]})
    at, own = api.read("/document", url=site.url())["fetched_at"], f"url={site.url()}"
    places = ["/", "/new", "/batches", f"/batches/{name}", f"/delete?batch={name}", "/failures", "/documents", "/urls"]
    places += ["/search?q=onerror", "/downloads", "/hosts", f"/hosts/{site.host}", f"/document?url={site.url(long)}"]
    places += [f"/document/diff?{own}&old={at}&new={at}", f"/document/blocks?{own}&drop=table", f"/document?{own}"]
    tab.set_viewport_size({"width": 360, "height": 700})
    for place in places:
        assert tab.goto(place).ok, place
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), place
        assert tab.locator("main :is(img, script, [href^=javascript]), h1 b").count() == 0, place
    expect(tab.locator("h1")).to_contain_text("<script>alert(2)</script>")
    with tab.expect_download() as download:
        press(tab, "the page as it came")
    assert b"<script>alert(5)" in download.value.path().read_bytes()
    assert "/seen" not in site.targets()
    light = tab.evaluate(background := "getComputedStyle(document.documentElement).backgroundColor")
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(background) != light


def test_a_form_on_another_port_of_the_same_host_changes_nothing(browser, served, api):
    other = served.web.site(address="127.0.0.1")
    form = f"<form method=post action={served.base}/hosts/d.example><button name=action value=pause>Go</button></form>"
    other.route("/", markup(form))
    with browser.new_context() as context:
        tab = context.new_page()
        tab.goto(served.link)
        tab.goto(other.url())
        press(tab, "Go")
        expect(tab.get_by_role("alert")).to_contain_text("another site")
    assert not api.read("/hosts/d.example")["rules"]["paused"]


def test_a_reader_signs_in_with_a_token_and_is_offered_no_change(tab, served):
    press(tab, "Sign out")
    tab.goto("/hosts/e.example")
    for token in ("wrong", f" {served.tokens['read']} "):
        tab.get_by_label("Token").fill(token)
        press(tab, "Sign in")
    expect(tab.locator("h1")).to_have_text("e.example")
    expect(tab.get_by_role("button")).to_have_text(["Sign out"])


def test_the_demo_has_versions_a_failure_and_a_trap(browser, tmp_path):
    ports = {name: free_port() for name in ("serve_port", "flower_port")}
    settings = (f"--set={name}={port}" for name, port in ports.items())
    with (
        running("demo", "--serve", "--delay=0", "--data", tmp_path, *settings) as demo,
        browser.new_context() as context,
    ):
        link = next(found for line in demo.stdout if (found := re.search(r"(http\S+)/sign-in\?token=(\S+)", line)))
        api, tab = Client(link[1] + "/api/v1", link[2]), context.new_page()
        wait_until(lambda: api.read("/batches/harbour")["runs"][1:])
        assert [api.finished(name)["progress"]["failed"] for name in ("demo", "harbour")] == [1, 1]
        tab.goto(link[0])
        for name in ("Documents", "Tides today", "Compare"):
            press(tab, name)
        expect(tab.locator("ins").last).to_contain_text("Fog is expected")
        for name in ("Hosts", "harbour.localhost", "Fetch them anyway"):
            press(tab, name)
        expect(tab.locator("article").first).to_contain_text("was lifted")
        press(tab, "Flower")
        assert tab.url == f"http://127.0.0.1:{ports['flower_port']}/"
