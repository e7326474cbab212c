"""A site whose URLs end in as many states and reasons as one quick crawl can give."""

from release.corpus_sites import story

from longline.testweb import Reply, html
from longline.testweb.generated import article

BATCH_OPTIONS = {"exclude": "/excluded", "max_depth": 2}


def fill(site, web):
    """Returns the URLs to ask `why` about, each under a label that is the same in every run."""
    feed = f'<rss version="2.0"><channel><item><link>{site.url("/page")}</link></item></channel></rss>'
    page = story("puffin", "/copy", "/print")
    linked = {
        "/page": page,
        "/moved": Reply.redirect("/page"),
        "/refresh": html("", "", head='<meta http-equiv="refresh" content="0; url=/page">'),
        "/nowhere": Reply.redirect("mailto:nobody@example.org"),
        "/loop": Reply.redirect("/loop"),
        "/missing": Reply(status=404),
        "/gone": Reply(status=410),
        "/noindex": html("Hidden", article("hidden", 80), head='<meta name="robots" content="noindex">'),
        "/nofollow": html("Shy", article("shy", 80), ["/unfollowed"], head='<meta name="robots" content="nofollow">'),
        "/binary": Reply(bytes(range(256)), headers={"Content-Type": "application/octet-stream"}),
        "/note": Reply(article("note", 80).encode(), headers={"Content-Type": "text/x-note"}),
        "/empty": Reply(b"", headers={"Content-Type": "text/html"}),
        "/soft": html("404 Not Found", "The page was not found."),
        "/shallow": story("shallow", "/deep"),
    }
    others = {
        "/copy": page,
        "/print": story("puffin", ending=" Printed.", head='<link rel="canonical" href="/page">'),
        "/deep": story("deep", "/too-deep"),
        "/feed.xml": Reply(feed.encode(), headers={"Content-Type": "application/rss+xml"}),
        "/sitemap.xml": Reply.text("Nothing is listed here."),
    }
    refused = {target: site.url(target) for target in ("/private", "/excluded", "/filtered", "/a.zip", "/a/b" * 8)}
    refused |= {"a long URL": site.url("/" + "x" * 3000), "another host": web.site().url()}
    feed_link = '<link rel="alternate" type="application/rss+xml" href="/feed.xml">'
    site.route("/", html("Home", article("home", 80), [*linked, *refused.values()], head=feed_link))
    site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private\n"))
    for target, answer in (linked | others).items():
        site.route(target, answer)
    return {target: site.url(target) for target in (*linked, *others, "/unfollowed", "/too-deep", "/unknown")} | refused
