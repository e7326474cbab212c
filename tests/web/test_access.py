"""Who may do what over HTTP, and what nobody may."""

import json
import re

import pytest
from pipeline.rig import fetched, free_port, longline, page, rows, running, wait_until
from sqlalchemy import text
from web.rig import FORBIDDEN, Client, fault

from longline.core.settings.batch_settings import BATCH_KEYS
from longline.testweb import Reply
from longline.web.batch_form import OFFERED_SETTINGS
from longline.web.console.routers import CONSOLE_ROUTERS
from longline.web.v1.routers import API_ROUTERS

ROUTES = [
    (method, re.sub(r"{.*?}", "x", route.path))
    for router in (*API_ROUTERS, *CONSOLE_ROUTERS)
    for route in router.routes
    for method in getattr(route, "methods", ())
    if route.path != "/sign-in"
]
WEBHOOK_SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"


def signed_in(served, role="write"):
    """A browser's client, and the key of its forms."""
    browser = served.client(None, "")
    shown = browser.post("/sign-in", data={"token": served.tokens[role]})
    return browser, re.search(r'name="form_key" value="(\w+)"', shown.text)[1]


def test_every_route_needs_a_token_and_a_change_needs_the_role_write(served):
    nobody, stranger, reader = served.client(None, ""), Client(served.base, "longline_0"), served.client("read", "")
    assert len(ROUTES) > 45
    for method, path in ROUTES:
        for client in (nobody, stranger):
            answer = client.request(method, path, data="{", headers={"Content-Type": "application/json"})
            assert (path, answer.status_code, answer.headers["WWW-Authenticate"][:6]) == (path, 401, "Bearer")
        if path != "/sign-out":
            status = reader.request(method, path, allow_redirects=False).status_code
            assert (path, status == 403, status == 401) == (path, method != "GET", False)
    assert [nobody.head(path).status_code for path in ("/healthz", "/metrics")] == [200, 200]


def test_a_token_is_printed_once_stored_as_a_hash_and_ends_when_it_is_removed(served):
    added = longline("tokens", "add", "script", "--role", "read", "--data", served.data)
    [token] = added.stdout.split()
    client, browser = Client(served.base, token), served.client(None, "")
    assert client.get("/api/v1/status").ok
    assert browser.get("/sign-in", params={"token": token}).ok
    [cookie] = browser.cookies.values()
    listed = rows("tokens", "list", "--json", "--data", served.data)
    assert {"name": "script", "role": "read"} in [{"name": one["name"], "role": one["role"]} for one in listed]
    with served.crawler._reading() as connection:
        kept = str(
            [connection.execute(text(f"SELECT * FROM {table}")).all() for table in ("tokens", "console_sessions")]
        )
    assert not [secret for secret in (token[9:], cookie) if secret in kept + json.dumps(listed) + added.stderr]
    again = longline("tokens", "add", "script", "--role", "write", "--data", served.data)
    assert (again.returncode, again.stdout) == (1, "")
    assert longline("tokens", "add", "boss", "--role", "admin", "--data", served.data).returncode == 2
    assert [longline("tokens", "remove", "script", "--data", served.data).returncode for _ in range(2)] == [0, 1]
    assert [client.get("/api/v1/status").status_code, browser.get("/").status_code] == [401, 401]


def test_the_link_of_up_signs_in_until_up_ends(served):
    ports = (f"--set={name}={free_port()}" for name in ("serve_port", "flower_port"))
    browser = served.client(None, "")
    with running("up", "--data", served.data, *ports) as up:
        link = next(found[1] for line in up.stdout if (found := re.search(r"(/sign-in\S+)", line)))
        shown = browser.get(link)
        assert (shown.url, "New crawl" in shown.text) == (served.base + "/", True)
        assert "HttpOnly" in shown.history[0].headers["Set-Cookie"]
    assert [browser.get(place).status_code for place in ("/", link)] == [401, 401]


def test_a_cookie_opens_only_the_console_and_only_to_its_own_forms(served):
    (browser, key), (_, others_key) = signed_in(served), signed_in(served)
    assert browser.get("/api/v1/status").status_code == 401
    assert Client(served.base, *browser.cookies.values()).get("/api/v1/status").status_code == 401
    pause = {"action": "pause"}
    refused = [
        browser.post("/hosts/a.example", data=pause),
        browser.post("/hosts/a.example", data=pause | {"form_key": others_key}),
        browser.post("/hosts/a.example", data=pause | {"form_key": key}, headers={"Sec-Fetch-Site": "same-site"}),
        browser.post("/sign-in", data={"token": served.tokens["read"]}, headers={"Sec-Fetch-Site": "cross-site"}),
    ]
    assert [answer.status_code for answer in refused] == [403] * 4
    assert not served.client().read("/hosts/a.example")["rules"]["paused"]
    assert "Paused a.example" in browser.post("/hosts/a.example", data=pause | {"form_key": key}).text
    cookies = browser.cookies.get_dict()
    browser.post("/sign-out", data={"form_key": key})
    assert browser.get("/", cookies=cookies).status_code == 401


@pytest.mark.parametrize(("back", "place"), [("/hosts?q=a", "/hosts?q=a"), ("//a.example", "/"), ("/\\a.example", "/")])
def test_signing_in_leads_back_only_to_the_console(served, back, place):
    form = {"token": served.tokens["read"], "back": back}
    assert served.client(None, "").post("/sign-in", data=form, allow_redirects=False).headers["Location"] == place


def test_each_setting_of_a_batch_is_offered_unless_it_is_about_plugins():
    assert BATCH_KEYS - set(OFFERED_SETTINGS) == {"handlers", "extractors", "url_filters", "scorer", "plugin_deadline"}


@pytest.mark.parametrize(
    "field",
    [
        "handlers",
        "extractors",
        "url_filters",
        "scorer",
        "proxy",
        "allow_networks",
        "ca_file",
        "block_lists",
        "chromium",
    ],
)
def test_the_operators_settings_are_refused(served, api, site, field):
    for path, body in (("/batches", {"urls": [site.url()]}), ("/fetch", {"url": site.url()})):
        status, named, cause = fault(api.post(path, json=body | {field: "os:system"}))
        assert (status, named, "over HTTP" in cause) == (422, field, True)
    browser, key = signed_in(served)
    assert browser.post("/new", data={"urls": site.url(), field: "os:system", "form_key": key}).status_code == 422
    assert site.log == []


@pytest.mark.parametrize(
    "rule",
    [
        {"ignore": ["robots"]},
        {"ignore": ["noindex, ROBOTS"]},
        {"headers": {"X-Key": "env:HOME"}},
        {"headers": {"X-Key": " env:HOME"}},
        {"cookies": "cookies.txt"},
        {"login": "https://b.example/login"},
        {"login_fields": {"password": "env:HOME"}},
    ],
)
def test_no_host_rule_names_a_file_or_a_variable_or_lifts_robots_txt(api, rule):
    status, named, cause = fault(api.patch("/hosts/b.example", json=rule))
    assert (status, [named], "over HTTP" in cause) == (422, list(rule), True)
    assert "b.example" not in api.get("/rules").text


def test_no_header_of_a_batch_or_a_fetch_names_a_variable(api, site):
    for path, body in (("/batches", {"urls": [site.url()]}), ("/fetch", {"url": site.url()})):
        answer = api.post(path, json=body | {"host_headers": {site.host: {"X-Key": "env:HOME"}}})
        assert fault(answer) == (422, "host_headers", "no environment variable can be named over HTTP")
    assert site.log == []


def test_a_private_address_stays_closed_though_the_operator_crawls_its_host(served, api):
    site, front = served.site(FORBIDDEN), served.site()
    site.route("/", page("/second"))
    site.route("/second", page())
    front.route("/", Reply.redirect(site.url("/behind")))
    own = served.crawler.enqueue(site.url(), name="the operator's")
    assert own.wait(120)
    asked = len(site.log)
    for url in (site.url("/secret"), site.url(), front.url()):
        assert api.post("/fetch", json={"url": url}).json()["reason"] == "address"
    batch = api.crawl(site.url("/admin"), site.url(), front.url(), scope="any", max_age=0)
    assert batch["progress"]["reasons"]["skipped"]["address"] >= 2
    api.ok("POST", f"/batches/{batch['name']}/retry")
    api.finished(batch["name"])
    assert len(site.log) == asked
    assert (own.progress().stored, own.recrawl(), own.wait(120)) == (2, 2, True)
    assert sorted(fetched(site)) == ["/", "/", "/second", "/second"]


def test_a_webhook_reaches_only_what_allow_networks_covers(served, api, site):
    site.route("/", page())
    site.route("/hook", Reply(status=204))
    closed = served.web.site("closed.localhost")
    assert (
        fault(api.post("/batches", json={"urls": [site.url()], "on_done": served.site(FORBIDDEN).url()}))[1]
        == "on_done"
    )
    name = api.crawl(site.url(), on_done=site.url("/hook"), on_change=closed.url("/hook"))["name"]
    wait_until(lambda: "/hook" in site.targets() and api.read(f"/batches/{name}")["events_trouble"])
    assert closed.log == []


def test_no_secret_is_read_back(served, api, site):
    site.route("/", page())
    served.crawler.set_host("c.example", login="https://c.example/in", login_fields={"password": "hunter-1"})
    answers = [api.patch(f"/hosts/{site.host}", json={"headers": {"X-Key": "hunter-2"}})]
    order = {"host_headers": {site.host: {"X-Other": "hunter-3"}}, "webhook_secret": WEBHOOK_SECRET}
    order |= {"urls": [site.url()], "name": "secretive", "on_done": site.url("/hunter-4")}
    answers += [api.post("/batches", json=order)]
    answers += [
        api.post("/batches", json=order | {field: {"hunter-5": 1}}) for field in ("host_headers", "webhook_secret")
    ]
    api.finished("secretive")
    wait_until(lambda: api.read("/batches/secretive")["events_trouble"])
    places = ["/batches", "/batches/secretive", "/hosts", f"/hosts/{site.host}", "/hosts/c.example"]
    answers += [client.get(place) for place in places for client in (api, served.client(prefix=""))]
    answers += [api.get(place) for place in ("/rules", "/status", "/export?batch=secretive&format=jsonl")]
    assert [entry.headers["x-key"] for entry in site.log if entry.target == "/"] == ["hunter-2"]
    assert [answer.url for answer in answers if "hunter" in answer.text or WEBHOOK_SECRET[6:] in answer.text] == []
