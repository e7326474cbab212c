from pipeline.rig import fetched, markup, page, paths, verdict

from longline.testweb import Reply


def gated(site):
    """`/` sets a cookie; without it, its three links redirect to `/`. The cookie must have the list's last value."""
    values, pages = ["1"], {target: page() for target in ("/a", "/b", "/c")}
    links = "".join(f"<a href={target}>on</a>" for target in pages)
    site.route("/", lambda _: markup(f"<p>Welcome</p>{links}", headers=[("Set-Cookie", f"seen={values[-1]}")]))
    for target in pages:
        site.route(
            target,
            lambda request: (
                pages[request.target] if request.headers.get("cookie") == f"seen={values[-1]}" else Reply.redirect("/")
            ),
        )
    return values


def test_a_cookie_of_the_home_page_opens_its_links(crawl, site):
    gated(site)
    assert paths(crawl(site.url()), site) == ["/", "/a", "/b", "/c"]
    assert sorted(fetched(site)) == ["/", "/a", "/b", "/c"]


def test_a_url_that_was_sent_to_fetch_a_cookie_is_asked_for_again(crawl, site):
    gated(site)
    assert paths(crawl(site.url("/b")), site) == ["/", "/a", "/b", "/c"]


def test_a_cookie_that_has_lapsed_is_fetched_again_from_where_it_came(crawl, crawler, site):
    values = gated(site)
    batch = crawl(site.url())
    values.append("2")
    crawler.recrawl([site.url("/a"), site.url("/b")])
    assert batch.wait(30)
    assert fetched(site)[4:] in (["/a", "/", "/a", "/b"], ["/b", "/", "/b", "/a"])
    assert verdict(crawler, site.url("/a")) == ("stored", None)


def test_true_redirects_on_a_site_that_sets_cookies_cost_few_more_requests(crawl, site):
    old = [f"/old{number}" for number in range(6)]
    links = "".join(f"<a href={target}>on</a>" for target in old)
    site.route("/", lambda _: markup(links, headers=[("Set-Cookie", f"n={len(site.log)}")]))
    for target in old:
        site.route(target, Reply.redirect("/"))
    assert crawl(site.url()).progress().redirected == 6
    assert len(fetched(site)) == 1 + 6 + 2


def test_each_host_has_a_jar_of_its_own(crawl, new_site):
    first, second = new_site("one"), new_site("two")
    cookie = ("Set-Cookie", f"wide=1; Domain={new_site.domain}")
    first.route("/", markup(f"<a href=/next>on</a><a href={second.url('/next')}>on</a>", headers=[cookie]))
    crawl(first.url(), second.url())
    sent = [[entry.headers.get("cookie") for entry in site.log if entry.target == "/next"] for site in (first, second)]
    assert sent == [["wide=1"], [None]]
