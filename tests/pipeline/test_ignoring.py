from pipeline.rig import longline, markup, page, paths, rows, verdict

from longline.testweb import Reply


def staging(site):
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /closed\n"))
    site.route("/", markup("<p>Home</p><a href=/closed>1</a><a href=/hidden>2</a><a rel=nofollow href=/weak>3</a>"))
    site.route("/hidden", page("/behind", head='<meta name="robots" content="noindex, nofollow">'))
    for target in ("/closed", "/weak", "/behind"):
        site.route(target, page())
    return site


def test_ignoring_brings_back_what_was_skipped_on_that_host_alone(crawl, crawler, new_site, data):
    own, other = staging(new_site("own")), staging(new_site("sub.own"))
    batch = crawl(own.url(), other.url())
    assert batch.progress().reasons["skipped"] == {"robots": 2, "noindex": 2, "nofollow": 4}
    assert longline("hosts", "set", own.host, "--ignore", "nofollow,noindex,robots", "--data", data).returncode == 0
    assert batch.wait(30)
    assert paths(batch, own, host=own.host) == ["/", "/behind", "/closed", "/hidden", "/weak"]
    assert batch.progress().reasons["skipped"] == {"robots": 1, "noindex": 1, "nofollow": 2}

    told = f"Ignoring nofollow, noindex, robots on {own.host}."
    assert told in longline("status", "--data", data).stdout
    assert {"code": "ignored", "text": told} in rows("status", "--json", "--data", data)[0]["findings"]

    crawler.set_host(own.host, ignore="default")
    assert batch.wait(30)
    assert verdict(crawler, own.url("/hidden")) == ("skipped", "noindex")
    assert own.host not in longline("status", "--data", data).stdout.replace(batch.name, "")


def test_each_is_lifted_alone_and_for_a_new_batch_too(crawl, crawler, new_site):
    site, broken = staging(new_site()), staging(new_site())
    broken.route("/robots.txt", Reply(status=500))
    crawl(site.url()).cancel()
    crawler.set_host(site.host, ignore=["noindex"])
    crawler.set_host(broken.host, ignore="robots")
    batch = crawl(site.url(), broken.url())
    assert paths(batch, site, host=site.host) == ["/", "/hidden"]
    assert paths(batch, broken, host=broken.host) == ["/", "/closed"]
