import gzip

from pipeline.rig import fetched, page, paths, verdict

from longline.testweb import Reply


def moved(*locations):
    return Reply.raw(
        b"HTTP/1.1 302 Found\r\n%sContent-Length: 0\r\n\r\n" % b"".join(b"Location: %s\r\n" % to for to in locations)
    )


def test_a_locations_own_bytes_and_escapes_go_on_the_wire(crawl, site):
    site.route("/a", moved(b"/caf\xe9"))
    site.route("/b", moved(b"/caf\xc3\xa9"))
    site.route("/w/%D0%BF", Reply.redirect("/w/%d0%bf", 301))
    for target in ("/caf%E9", "/caf%C3%A9", "/w/%d0%bf"):
        site.route(target, page())
    batch = crawl(site.url("/a"), site.url("/b"), site.url("/w/%D0%BF"))
    assert paths(batch, site) == ["/caf%C3%A9", "/caf%E9", "/w/%d0%bf"]


def test_a_cookie_outlasts_its_chain(crawl, site):
    gate = Reply(status=302, headers=[("Set-Cookie", "ok=1; Path=/"), ("Location", "/p")])
    site.route("/p", lambda request: page("/next") if request.headers.get("cookie") == "ok=1" else gate)
    assert paths(crawl(site.url("/p")), site) == ["/p"]
    assert [entry.headers.get("cookie") for entry in site.log if entry.target == "/next"] == ["ok=1"]


def test_every_page_gets_through_a_shared_cookie_gate(crawl, site):
    def guarded(request):
        if request.target.startswith("/gate"):
            return Reply(status=302, headers=[("Set-Cookie", "ok=1; Path=/"), ("Location", request.target[9:])])
        return page("/a", "/b") if request.headers.get("cookie") else Reply.redirect(f"/gate?to={request.target}")

    site.route("/robots.txt", Reply(status=404))
    site.fallback(guarded)
    assert paths(crawl(site.url()), site) == ["/", "/a", "/b"]


def test_a_hop_to_another_spelling_is_no_loop(crawl, site):
    site.route("/", page("/q?b=2&a=1", "/docs"))
    site.route("/q?b=2&a=1", Reply.redirect("/q?a=1&b=2", 301))
    site.route("/docs", Reply.redirect("/docs/", 301))
    site.route("/q?a=1&b=2", page())
    site.route("/docs/", page("/docs/"))
    assert paths(crawl(site.url()), site) == ["/", "/docs/", "/q?a=1&b=2"]
    assert len(fetched(site)) == 5


def test_a_repeated_location_is_followed_only_if_the_copies_agree(crawl, crawler, site):
    site.route("/same", moved(b"/ok", b"/ok"))
    site.route("/differ", moved(b"/x", b"/y"))
    site.route("/none", moved())
    site.route("/mail", moved(b"mailto:a@b.test"))
    site.route("/ok", page())
    assert paths(crawl(*map(site.url, ("/same", "/differ", "/none", "/mail"))), site) == ["/ok"]
    assert {verdict(crawler, site.url(target)) for target in ("/differ", "/none", "/mail")} == {
        ("failed", "bad_redirect")
    }


def test_many_ways_to_one_page_fetch_it_once(crawl, site):
    site.route("/", page("/1", "/2", "/end", "/3"))
    site.route("/end", page())
    site.fallback(Reply.redirect("/end"))
    site.route("/robots.txt", Reply(status=404))
    crawl(site.url())
    assert sorted(fetched(site)) == ["/", "/1", "/2", "/3", "/end"]


def test_loops_and_endless_chains_end(crawl, crawler, site):
    site.route("/robots.txt", Reply(status=404))
    site.route("/a", Reply.redirect("/b"))
    site.route("/b", Reply.redirect("/a"))
    site.fallback(lambda request: Reply.redirect(f"/{int(request.target[1:]) + 1}"))
    crawl(site.url("/a"), site.url("/0"))
    assert verdict(crawler, site.url("/a")) == verdict(crawler, site.url("/0")) == ("failed", "too_many_redirects")
    assert len(fetched(site)) <= 22


def test_ten_hops_between_hosts_are_followed_and_no_more(crawl, crawler, new_site):
    sites = [new_site(), new_site()]
    for number in range(12):
        for chain, length in (("ok", 10), ("long", 11)):
            onward = Reply.redirect(sites[(number + 1) % 2].url(f"/{chain}{number + 1}"))
            sites[number % 2].route(f"/{chain}{number}", onward if number < length else page())
    batch = crawl(sites[0].url("/ok0"), sites[0].url("/long0"), sites[1].url("/"))
    assert [(document.url, document.depth) for document in batch.documents()] == [(sites[0].url("/ok10"), 0)]
    assert crawler.why(sites[0].url("/long10")).reason == "too_many_redirects"


def test_each_hop_passes_robots(crawl, crawler, new_site):
    first, second = new_site(), new_site()
    first.route("/go", Reply.redirect(second.url("/private/x")))
    second.route("/in", Reply.redirect("/private/y"))
    second.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private/\n"))
    crawl(first.url("/go"), second.url("/in"))
    assert second.targets() == ["/robots.txt", "/in"]
    assert (
        verdict(crawler, second.url("/private/x"))
        == verdict(crawler, second.url("/private/y"))
        == ("skipped", "robots")
    )


def test_a_seed_may_move_to_www_but_not_to_another_site(crawl, new_site):
    bare, www, moving, social = new_site(""), new_site("www"), new_site(), new_site()
    bare.route("/", Reply.redirect(www.url(), 301))
    www.fallback(lambda _: page(*(f"/{number}" for number in range(5))))
    moving.route("/", Reply.redirect(social.url("/c")))
    batch = crawl(bare.url(), moving.url())
    assert (len(fetched(www)), social.targets()) == (6, [])
    reported = list(batch.seeds())[1]
    assert (reported.final_url, reported.final_state, reported.final_reason) == (social.url("/c"), "skipped", "scope")


def test_a_page_cannot_steer_the_crawler_to_a_private_address(crawl, crawler, new_site):
    site, inside, named = new_site(), new_site(), new_site("intranet")
    site.route("/", page(inside.url("/link"), named.url(), "/go"))
    site.route("/go", Reply.redirect(inside.url("/hop")))
    site.route("/robots.txt", Reply(status=404))
    lure = new_site()
    lure.route("/robots.txt", Reply.redirect(inside.url("/robots.txt")))
    crawl(site.url(), lure.url(), scope="any")
    assert inside.targets() == named.targets() == []
    for url in (inside.url("/link"), inside.url("/hop"), named.url()):
        assert verdict(crawler, url) == ("skipped", "address")


def test_credentials_stay_with_their_host_and_out_of_all_that_is_stored(
    crawl, own_crawler, new_site, tmp_path, monkeypatch
):
    site, other = new_site(), new_site()
    site.route("/", page("/go"))
    site.route("/go", Reply.redirect(other.url("/there")))
    other.route("/there", page())
    (tmp_path / "netrc").write_text("default login me password netrc-secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    crawler = own_crawler(host_headers={site.host: {"Authorization": "Bearer open-sesame"}})
    crawl(site.url(), other.url(), using=crawler)
    crawler.close()
    assert {entry.headers.get("authorization") for entry in site.log} == {"Bearer open-sesame"}
    assert {entry.headers.get("authorization") for entry in other.log} == {None}
    kept = [gzip.decompress(file.read_bytes()) for file in tmp_path.glob("data/warc/*")]
    assert kept
    assert not any(b"sesame" in held for held in kept + [log.read_bytes() for log in tmp_path.glob("data/logs/*")])


def test_a_bounce_through_another_host_that_ends_with_a_cookie_gets_the_page(crawl, new_site):
    site, login = new_site(), new_site()
    site.route("/p", lambda request: page() if request.headers.get("cookie") else Reply.redirect(login.url("/sso")))
    login.route("/sso", Reply.redirect(site.url("/back")))
    site.route("/back", Reply(status=302, headers=[("Set-Cookie", "ok=1; Path=/"), ("Location", "/p")]))
    assert paths(crawl(site.url("/p"), login.url()), site) == ["/p"]
