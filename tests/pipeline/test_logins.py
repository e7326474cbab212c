import gzip
import time

import pytest
from pipeline.members_site import PASSWORD, Members, kept_in
from pipeline.rig import archived, fetched, longline, markup, page, paths, rows, verdict

from longline.testweb import Reply
from longline.testweb.generated import article
from longline.testweb.messages import HTML_TYPE


@pytest.fixture(scope="module", autouse=True)
def _no_wait_for_refusals_under_way(crawler):
    """No crawl runs while these tests change credentials."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("longline.pipeline.frontier.host_controls._HEARD_SECONDS", 0)
        yield


def test_a_login_sends_the_form_as_a_browser_would_and_lasts_across_visits(crawl, crawler, site):
    members = Members(site, pages=30)
    members.log_in(crawler)
    assert paths(crawl(site.url()), site) == sorted(members.targets)
    assert len(members.posts) == 1
    assert len({entry.connection for entry in site.log}) > 2
    assert len(fetched(site)) == len(members.targets) + 3  # the form, its answer, and where that leads


def test_a_session_outlasts_the_loss_of_all_that_redis_holds(crawl, crawler, site):
    members = Members(site)
    members.log_in(crawler)
    crawl(site.url())
    crawler._open().redis.flushall()
    members.pages["/p1"] = page()
    crawl(site.url(), max_age=0)
    assert (len(crawler.history(site.url("/p1"))), len(members.posts)) == (2, 1)


def test_it_logs_in_again_however_the_end_of_a_session_shows(crawl, crawler, new_site, data):
    ways = [Members(new_site(), 12, way) for way in ("redirect", "form", "401", "403", "notice", "script")]
    ways.append(Members(new_site(), 12, "teaser", links=["/logout"]))
    for members in ways:
        members.session_requests = 5
        members.log_in(crawler)
    batch = crawl(*(members.site.url() for members in ways))
    assert {one.url for one in batch.documents()} == {m.site.url(target) for m in ways for target in m.targets}
    assert [len(members.posts) for members in ways] == [3] * len(ways)
    assert batch.progress().redirected == batch.progress().failed == 0
    assert not [url for url in archived(data) if url.startswith(tuple(one.site.url("/login") for one in ways))]


def test_a_site_that_hides_its_pages_behind_404_loses_none_when_the_session_ends(crawl, crawler, site):
    members = Members(site, turns_away="404")
    members.log_in(crawler)
    crawl(site.url())
    members.sessions.clear()
    del members.pages["/p4"]
    crawl(site.url(), max_age=0)
    assert [bool(crawler.why(site.url(target)).rule) for target in members.targets] == [False] * 4 + [True]
    assert len(members.posts) == 2


def test_what_the_account_may_not_see_costs_no_login(crawl, crawler, site):
    forbidden = [f"/staff{number}" for number in range(8)]
    members = Members(site, links=[*forbidden, "/admin", "/moved", "/example", "/login?next=/p1"])
    site.route("/robots.txt", Reply(status=404))
    members.pages |= dict.fromkeys(forbidden, Reply(status=403))
    members.pages |= {"/admin": Reply.redirect("/login?next=/admin"), "/moved": Reply.redirect("/p1")}
    example = "<form method=post><input name=user><input type=password name=secret></form>"
    members.pages["/example"] = markup(f"<title>How to write a form</title><p>{article('form', 80)}</p>{example}")
    members.log_in(crawler)
    assert paths(crawl(site.url()), site) == sorted([*members.targets, "/example"])
    assert len(members.posts) == 1
    assert {verdict(crawler, site.url(target)) for target in forbidden} == {("failed", "http_403")}
    assert verdict(crawler, site.url("/admin")) == ("failed", "login")
    assert verdict(crawler, site.url("/moved")) == ("redirected", "redirect")
    assert verdict(crawler, site.url("/login?next=/p1")) == ("skipped", "login")


def test_logout_links_are_known_by_their_url_their_text_or_what_they_do(crawl, crawler, site):
    named = ["/accounts/logout/", "/index.php?action=sign_out&id=1"]
    members = Members(site, links=[*named, "/quit", "/bye", "/leave", "/how-to-log-out"])
    members.pages |= {
        "/p1": markup(f"<p>{article('p1', 60)}</p><a href='/session/end'>Abmelden (ada)</a>"),
        "/how-to-log-out": page(),
        "/leave": Reply.redirect(named[0]),
        "/quit": members.end_session(Reply.redirect("/login")),
        "/bye": members.end_session(markup("<p>Goodbye", headers=[("Set-Cookie", "sid=; Max-Age=0; Path=/")])),
    }
    members.log_in(crawler)
    time.sleep(1.1)  # the text of links is read only once the parser has heard of the credentials
    assert paths(crawl(site.url()), site) == sorted([*members.targets, "/how-to-log-out"])
    crawl(site.url(), name=f"later-{site.host}")  # it follows stored links, which have no text
    assert not {*named, "/session/end"} & {*site.targets()}
    for target in (*named, "/session/end", "/quit", "/bye"):
        assert verdict(crawler, site.url(target)) == ("skipped", "logout")


def test_a_wrong_password_stops_after_three_tries_and_the_right_one_works_at_once(crawl, crawler, new_site, data):
    refusals = [None, Reply(status=401), Reply.redirect("/login?failed=1"), markup("<p>Wrong password</p>")]
    ways = [Members(new_site()) for _ in refusals]
    for members, refusal in zip(ways, refusals, strict=True):
        members.refuse_login = (lambda refusal=refusal: refusal) if refusal else members.form
        members.log_in(crawler, "wr0ng-password")
    seeds = [members.site.url() for members in ways]
    batch = crawl(*seeds)
    told = longline("crawl", *seeds, "--data", data, "--delay", 0)
    status = longline("status", "--data", data).stdout
    for members in ways:
        assert len(members.posts) == 3
        why = crawler.why(members.site.url())
        assert (why.state, why.reason) == ("queued", "login")
        assert "refused 3 times" in why.rule
        for output in (told.stdout, status):
            assert f"{members.site.host}: the login was refused 3 times" in output
            assert "wr0ng" not in output
    assert not list(batch.documents())

    for members in ways:
        crawler.set_host(members.site.host, login_fields={"secret": PASSWORD})
    assert batch.wait(30)
    assert batch.progress().stored == 20
    assert "refused" not in longline("status", "--data", data).stdout


def test_copies_stand_while_a_changed_password_keeps_us_out(crawl, crawler, site):
    members = Members(site)
    members.log_in(crawler)
    batch = crawl(site.url())
    changes = crawler.changes()
    list(changes)
    members.sessions.clear()
    members.password, members.pages["/p2"] = "an0ther one", page()
    crawl(site.url(), max_age=0)
    assert paths(batch, site) == members.targets
    assert list(crawler.changes(changes.cursor)) == []
    assert "refused 3 times" in crawler.why(site.url("/p2")).notes[-1]

    members.log_in(crawler, members.password)
    assert batch.wait(30)
    assert [change.url for change in crawler.changes(changes.cursor)] == [site.url("/p2")]


def test_a_login_page_that_is_down_costs_no_try(crawl, crawler, site):
    members, answers = Members(site), [Reply(status=502), Reply.reset()]
    site.route("/login", lambda request: answers.pop() if answers else members.answer(request))
    members.log_in(crawler)
    assert paths(crawl(site.url()), site) == members.targets
    assert len(members.posts) == 1


def test_the_password_goes_nowhere_else_and_each_fault_is_named(crawl, crawler, new_site, tls_for):
    other, name = new_site(), f"safe.{new_site.domain}"
    secure = new_site("safe", tls=tls_for(name))
    plain = new_site("safe", address=secure.address)
    action, forwarded, moved, get, typo, unset = (Members(new_site()) for _ in range(6))
    downgraded = Members(secure)
    action.action, downgraded.action, forwarded.action = other.url("/login"), plain.url("/login"), "/forward"
    forwarded.site.route("/forward", Reply.redirect(other.url("/login"), 307))
    moved.site.route("/login", Reply.redirect(other.url("/login")))
    get.site.route("/login", markup("<form><input name=user><input type=password name=secret></form>"))
    faults = {
        action: f"would send the password to {other.url('')}",
        downgraded: f"would send the password to {plain.url('')}",
        forwarded: "redirected, password and all",
        moved: "must not be sent the password",
        get: "not sent by POST",
        typo: "has no field name, but user",
        unset: "NO_SUCH_VARIABLE, the value of secret, is not set",
    }
    for members in faults:
        members.log_in(crawler)
    crawler.set_host(typo.site.host, login_fields={"user": None, "name": "ada"})
    crawler.set_host(unset.site.host, login_fields={"secret": "env:NO_SUCH_VARIABLE"})
    crawl(*(members.site.url() for members in faults))
    for members, fault in faults.items():
        assert fault in crawler.why(members.site.url()).rule
        assert members.posts == []
    assert other.targets() == plain.targets() == []


def test_headers_and_cookies_go_neither_to_other_hosts_nor_to_plain_http(crawl, crawler, new_site, tls_for, tmp_path):
    name = f"safe.{new_site.domain}"
    secure = new_site("safe", tls=tls_for(name))
    plain, below = new_site("safe", address=secure.address), new_site("below.safe")
    secure.route("/", page("/down", "/away"))
    secure.route("/down", Reply.redirect(plain.url("/there")))
    secure.route("/away", Reply.redirect(below.url("/there")))
    (tmp_path / "cookies.txt").write_text(f".{name}\tTRUE\t/\tFALSE\t0\tsid\tgiven\n")
    crawler.set_host(name, headers={"Authorization": "Bearer t0ken"}, cookies=tmp_path / "cookies.txt")
    crawl(secure.url(), below.url())

    def sent(site):
        return {(entry.headers.get("authorization"), entry.headers.get("cookie")) for entry in site.log}

    assert sent(secure) == {("Bearer t0ken", "sid=given")}
    assert "/there" in plain.targets() and "/there" in below.targets()
    assert sent(plain) == sent(below) == {(None, None)}


def test_a_login_on_another_host_of_the_domain_keeps_both_hosts_gaps(crawl, crawler, new_site):
    members, accounts = Members(new_site("wiki")), new_site("accounts")

    def for_the_domain(request):
        reply = members.answer(request)
        if request.method == "GET":
            return reply
        cookie = f"sid={members.issued[-1]}; Domain={new_site.domain}; Path=/"
        return Reply(status=302, headers=[("Set-Cookie", cookie), ("Location", members.site.url())])

    accounts.route("/login", for_the_domain)
    crawler.set_host(f"*.{new_site.domain}", delay=0.1)
    crawler.set_host(members.site.host, login=accounts.url("/login"), login_fields={"user": "ada", "secret": PASSWORD})
    crawler.enqueue(accounts.url()).cancel()  # a seed lets it have a private address
    time.sleep(1.1)  # until the workers have heard of the gap
    members.session_requests = 3
    assert paths(crawl(members.site.url()), members.site) == members.targets
    assert len(members.posts) > 1
    assert min(accounts.shortest_gap(), members.site.shortest_gap()) >= 0.1


def test_no_secret_is_kept_or_shown_even_if_the_site_repeats_it(crawl, crawler, site, data, tmp_path):
    members, key = Members(site), "k3y-for-the-api"

    def debug_page(request, session):
        body = f"<title>Debug</title><p>{article('debug', 60)} {dict(request.headers)} {PASSWORD.replace('&', '&amp;')}"
        headers = [HTML_TYPE, ("Content-Encoding", "gzip"), ("set-cookie", f"sid={session}; Path=/"), ("X-Id", session)]
        return Reply(gzip.compress(f"{body}<a href='/p2?ticket={session}'>on</a>".encode()), headers=headers)

    members.pages["/p1"] = debug_page
    members.log_in(crawler)
    crawler.set_host(site.host, headers={"X-Api-Key": key})
    crawl(site.url())
    assert "x" * 32 in crawler.document(site.url("/p1")).text
    assert all(entry.headers.get("x-api-key") == key for entry in site.log)
    commands = [
        *(["hosts", "rules"], ["hosts", "log", site.host], ["config", "get"], ["status", "--json"]),
        *(["export", "--host", site.host], ["report", "-o", tmp_path / "report.html"]),
    ]
    outputs = [longline(*command, "--data", data) for command in commands]
    assert [done.stderr for done in outputs if done.returncode] == []
    assert "--login-field 'secret=***' --header 'X-Api-Key: ***'" in outputs[0].stdout
    assert f"POST {site.url('/login')}" in outputs[1].stdout
    redis = crawler._open().redis
    cached = [repr(redis.get(name)) for name in redis.scan_iter(_type="string")]
    everything = [kept_in(data), (tmp_path / "report.html").read_text(), *cached, *(done.stdout for done in outputs)]
    for secret in (key, "horse", *members.issued):
        assert not any(secret in kept for kept in everything)


def test_credentials_given_after_a_crawl_bring_the_pages_and_can_be_taken_away(crawl, crawler, site, data, tmp_path):
    members = Members(site, turns_away="401", links=["/logout"])
    batch = crawl(site.url())
    file = tmp_path / "cookies.txt"
    file.write_text(
        f"# Netscape HTTP Cookie File\n#HttpOnly_{site.host}\tFALSE\t/\tFALSE\t0\tsid\t{members.new_session()}"
    )
    given = ["--cookies", file, "--header", "X-Team: docs", "--header", "X-Key: env:PATH"]
    assert longline("hosts", "set", site.host, *given, "--data", data).returncode == 0
    assert batch.wait(30)
    assert paths(batch, site) == members.targets
    assert "/logout" not in site.targets()
    [rule] = [row for row in rows("hosts", "rules", "--json", "--data", data) if row["pattern"] == site.host]
    assert (rule["cookies"], rule["headers"]) == ("***", {"X-Team": "***", "X-Key": "env:PATH"})

    members.log_in(crawler)
    crawler.set_host(site.host, login="default", cookies="default", headers={"x-key": None})
    site.log.clear()
    crawl(site.url("/first"))
    crawler.set_host(site.host, headers="default")
    crawl(site.url("/second"))
    sent = {
        entry.target: {"cookie", "x-team", "x-key"} & {name.lower() for name in entry.headers} for entry in site.log
    }
    assert (sent["/first"], sent["/second"], members.posts) == ({"x-team"}, set(), [])
