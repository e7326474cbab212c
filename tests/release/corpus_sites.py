"""The sites that a release crawls, and that the present code finds again afterwards."""

from hashlib import sha256

from longline.testweb import Reply, html
from longline.testweb.generated import article

LAST_MODIFIED = "Mon, 02 Mar 2026 10:00:00 GMT"
CHAIN = ["/", *(f"/{word}" for word in ("one", "two", "three", "four", "five"))]
_SAMOVAR = "<html lang=ru><title>Чай</title><p>Старый самовар стоит на столе, и вся семья пьёт чай с вареньем."


def story(word, *links, ending="", head=""):
    return html(f"The {word}", f"{word} {article(word, 300)}{ending}", links, head=head)


def tag_of(reply):
    return f'"{sha256(reply.body).hexdigest()[:16]}"'


def with_etag(reply):
    def answer(request):
        if request.headers.get("if-none-match") == tag_of(reply):
            return Reply(status=304, headers={"ETag": tag_of(reply)})
        return Reply(reply.body, headers=[*reply.headers, ("ETag", tag_of(reply))])

    return answer


def _dated(request):
    if request.headers.get("if-modified-since") == LAST_MODIFIED:
        return Reply(status=304)
    reply = story("gannet")
    return Reply(reply.body, headers=[*reply.headers, ("Last-Modified", LAST_MODIFIED)])


def _empty_list(request):
    number = int(request.target.partition("=")[2] or 0)
    return html(f"Page {number}", "No results.", [f"/list?page={number + 1}"])


class Sites:
    def __init__(self, web):
        self.main, self.trap, self.limited, self.interrupted, self.waiting, self.paused, self.blocked = self.all = [
            web.site() for _ in range(7)
        ]
        for site in (self.limited, self.interrupted, self.waiting, self.paused, self.blocked):
            for number, target in enumerate(CHAIN):
                site.route(target, self.chain_page(site, number))
        self.trap.route("/robots.txt", Reply(status=404))
        self.trap.route("/sitemap.xml", Reply(status=404))
        self.trap.fallback(_empty_list)

        pages = {
            "/news": with_etag(story("albatross")),
            "/tagged": with_etag(story("storm petrel")),
            "/dated": _dated,
            "/doomed": story("dodo"),
            "/erased": story("auk"),
            "/moved": Reply.redirect("/arrived", status=301),
            "/original": story("puffin", "/copy", "/print"),
            "/russian": Reply(_SAMOVAR.encode("cp1251"), headers={"Content-Type": "text/html; charset=windows-1251"}),
            "/private": story("skua"),
            "/missing": Reply(status=404),
        }
        feed_link = '<link rel="alternate" type="application/rss+xml" href="/feed.xml">'
        pages |= {
            "/": html("Seabirds", article("home", 80), [*pages, self.blocked.url()], head=feed_link),
            "/robots.txt": Reply.text("User-agent: *\nDisallow: /private\n"),
            "/arrived": story("tern"),
            "/copy": pages["/original"],
            "/print": story("puffin", ending=" Printed."),
            "/mapped": story("shearwater"),
            "/entry": story("kittiwake"),
        }
        for target, answer in pages.items():
            self.main.route(target, answer)
        self.list_in_sitemap("/mapped")
        self.list_in_feed("/entry")

    def chain_page(self, site, number):
        return story(site.url(CHAIN[number]), *CHAIN[number + 1 : number + 2])

    def list_in_sitemap(self, *targets):
        entries = "".join(f"<url><loc>{self.main.url(target)}</loc></url>" for target in targets)
        self.sitemap = self._serve_xml("/sitemap.xml", f"<urlset>{entries}</urlset>")

    def list_in_feed(self, *targets):
        items = "".join(f"<item><link>{self.main.url(target)}</link></item>" for target in targets)
        self._serve_xml("/feed.xml", f'<rss version="2.0"><channel>{items}</channel></rss>')

    def _serve_xml(self, target, xml):
        reply = Reply(xml.encode(), headers=[("Content-Type", "application/xml")])
        self.main.route(target, with_etag(reply))
        return reply

    def urls(self):
        return [site.url(target) for site in self.all for target in site.routes() if target != "/robots.txt"]
