"""The demo's web: three small sites with one of each thing that a crawler must deal with, and a fourth to leave be."""

from collections.abc import Sequence
from itertools import count
from urllib.parse import urlsplit

from longline.core.errors import LonglineError
from longline.testweb.messages import Reply, Request, html
from longline.testweb.prose import article
from longline.testweb.site import NOT_FOUND, Site
from longline.testweb.web import TestWeb

_FAILED_VISITS = 2
DEMO_PORT = 18642  # below the ranges from which Linux and macOS hand out ports

_TEAS = {
    "green": "Green tea is heated soon after picking, which keeps the leaf from darkening.",
    "black": "Black tea is rolled and left to oxidise fully before it is dried.",
    "oolong": "Oolong tea is partly oxidised, and the same leaves can be steeped several times.",
    "white": "White tea is made from buds and young leaves that are only withered and dried.",
    "brewing": "Most tea wants fresh water, a warm pot and about three minutes.",
    "storing": "Tea keeps best in a closed tin, away from light, damp and spices.",
}
_KNOTS = {
    "bowline": "The bowline makes a fixed loop that is easy to untie after a load.",
    "clove-hitch": "The clove hitch ties a line to a post quickly, but may slip.",
    "figure-eight": "The figure-eight knot stops a rope from running out of a block.",
    "reef-knot": "The reef knot binds a bundle, and should not be trusted to join two ropes.",
    "rolling-hitch": "The rolling hitch grips another rope when it is pulled along its length.",
    "sheet-bend": "The sheet bend joins two ropes of different thickness.",
    "whipping": "A whipping of twine keeps the end of a rope from fraying.",
}
_BIRDS = {
    "albatross": "The albatross glides over the open ocean for hours with hardly a wingbeat.",
    "cormorant": "The cormorant dives for fish, and then stands with its wings spread to dry.",
    "fulmar": "The fulmar looks like a gull but flies on stiff, straight wings.",
    "gannet": "The gannet folds its wings and plunges into the sea from a height.",
    "petrel": "The storm petrel patters on the waves as it feeds.",
    "puffin": "The puffin nests in a burrow and carries many small fish at once.",
    "tern": "The Arctic tern migrates from one polar summer to the other.",
}
_RUSSIAN_PAGE = """<!doctype html>
<html lang="ru"><head><meta charset="windows-1251"><title>Чай из самовара</title></head>
<body><main><h1>Чай из самовара</h1>
<p>В самоваре кипятят воду, а крепкую заварку держат в маленьком чайнике наверху. Каждый гость разбавляет её кипятком
по своему вкусу. К чаю подают варенье, мёд, лимон и баранки, и сидят за столом до позднего вечера.</p>
</main><nav><a href="/">На главную</a></nav></body></html>
"""


def demo_web(web: TestWeb, port: int = DEMO_PORT) -> list[str]:
    """Start the sites on 127.0.0.1 and return the seeds. Their URLs stay the same as long as `port` is free."""
    try:
        tea = web.site("tea.localhost", port=port)
    except LonglineError:
        tea = web.site("tea.localhost")
    knots, birds, shop = (web.site(f"{name}.localhost", port=tea.port) for name in ("knots", "birds", "shop"))

    _publish(tea, "A guide to tea", _TEAS, ["/samovar", "/private/recipes", "/steeping", shop.url("/")])
    tea.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /private/\n"))
    tea.route("/private/recipes", html("Private recipes", "robots.txt asks crawlers to leave this page alone."))
    tea.route("/steeping", Reply.redirect("/brewing", status=301))
    tea.route("/samovar", Reply(_RUSSIAN_PAGE.encode("cp1251"), headers=[("Content-Type", "text/html")]))

    # Nothing answers /granny-knot, and /reef-knot comes byte for byte under a second name.
    _publish(knots, "Knots for sailors", _KNOTS, ["/square-knot", "/granny-knot", birds.url("/")])
    knots.route("/square-knot", _page("reef-knot", _KNOTS))

    # /sightings has no file extension, so only its Content-Type shows that it is not a page.
    _publish(birds, "Birds of the open sea", _BIRDS, ["/puffin/print", "/sightings", knots.url("/")])
    birds.route(
        "/puffin/print", _page("puffin", _BIRDS, "Printed for the field.", '<link rel=canonical href="/puffin">')
    )
    birds.route(
        "/sightings", Reply(b"bird,count\r\npuffin,12\r\ngannet,40\r\n", headers=[("Content-Type", "text/csv")])
    )

    shop.route("/", html("The tea shop", "No seed names this host, so it is out of scope."))
    return [site.url("/") for site in (tea, knots, birds)]


def _publish(site: Site, title: str, topics: dict[str, str], more_links: Sequence[str]) -> None:
    text = f"{title}, in {len(topics)} short pages.\n\n{article(title, 120)}"
    site.route("/", html(title, text, [*(f"/{name}" for name in topics), *more_links]))
    for name in topics:
        site.route(f"/{name}", _page(name, topics))


def _page(name: str, topics: dict[str, str], footnote: str = "", head: str = "") -> Reply:
    text = f"{topics[name]}\n\n{article(name, 400)}\n\n{footnote}"
    links = ["/", *(f"/{other}" for other in topics if other != name)]
    return html(name.replace("-", " ").capitalize(), text, links, head=head)


def harbour_site(web: TestWeb, beside: str) -> str:
    """Starts a site on the port of another's URL, and returns its seed.

    Its tide table changes with each visit, its pilots' page fails at first, and its calendar has no end.
    """
    site, visits, tries = web.site("harbour.localhost", port=urlsplit(beside).port or 80), count(), count()
    welcome = f"The harbour office keeps the tide table and books the pilots.\n\n{article('harbour', 120)}"
    site.route("/", html("The harbour office", welcome, ["/tides", "/pilots", "/calendar?week=1"]))

    def tides(_: Request) -> Reply:
        day = next(visits)
        time, height = f"{(6 + day) % 12 + 1}:{(15 + 50 * day) % 60:02}", 4.2 + day % 5 / 10
        table = f"High water is at {time} in the morning, and stands at {height:.1f} metres."
        warning = "Fog is expected in the outer channel, so small boats should stay in." * (day % 2)
        return html("Tides today", "\n\n".join(filter(None, [table, warning, article("tides", 150)])), ["/"])

    def calendar(request: Request) -> Reply:
        path, _, week = request.target.partition("?week=")
        if path != "/calendar" or not week.isdigit():
            return NOT_FOUND
        return html("Calendar", "No ship is expected in this week.", [f"/calendar?week={int(week) + 1}"])

    pilots = html("Pilots", f"A pilot boards at the outer buoy.\n\n{article('pilots', 150)}", ["/"])
    site.route("/tides", tides)
    site.route("/pilots", lambda _: pilots if next(tries) >= _FAILED_VISITS else Reply.text("Not yet", status=403))
    site.fallback(calendar)
    return site.url("/")
