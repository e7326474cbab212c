"""A page with every sort of requisite, on two hosts. Each of them changes how the page looks."""

import hashlib
import io
import uuid

from PIL import Image

from longline.testweb import Reply
from longline.testweb.generated import article


def served(body, media_type):
    """With an ETag, which it honours."""
    body = body.encode() if isinstance(body, str) else body
    tag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
    fields = [("ETag", tag), ("Access-Control-Allow-Origin", "*")]

    def answer(request):
        if request.headers.get("if-none-match") == tag:
            return Reply(status=304, headers=fields)
        return Reply(body, headers=[("Content-Type", media_type), *fields])

    answer.body = body
    return answer


def picture():
    """A colour of its own."""
    file = io.BytesIO()
    Image.new("RGB", (24, 24), tuple(uuid.uuid4().bytes[:3])).save(file, "PNG")
    return served(file.getvalue() + uuid.uuid4().bytes, "image/png")


def sheet(css):
    return served(f"{css} /* {uuid.uuid4().hex} */", "text/css")


def page_with(markup, head=""):
    name = uuid.uuid4().hex
    text = "".join(f"<p>{paragraph}</p>" for paragraph in article(name, 60).split("\n\n"))
    html = f"<!doctype html><meta charset=utf-8><title>Page {name}</title>{head}<body>{markup}{text}"
    return served(html, "text/html")


def showcase(site, cdn, font=b"not a real font"):
    """Routes the page at /. Gives the URL of each requisite."""
    own_pictures = """
        /src.png /small,1.png /large.png /wide.png /narrow.png /lazy.png /lazy-set.png /lazy-bg.png /poster.png
        /touch.png /inline.png /element.png /css/tile.png /css/set.png /button.png /in-svg.png /framed.png /icon.png
        /in-srcdoc.png /noscript.png /app-icon.png /moved-here.png /cell.png
    """
    script = "document.documentElement.style.setProperty('--{}', '{}')"
    own = {target: picture() for target in own_pictures.split()} | {
        "/css/main.css?v=1": sheet(f"""
            @import "first.css"; @import url({cdn.url("/theme.css")}) screen;
            @namespace unused url(http://namespace.invalid/);
            .box {{ width: 24px; height: 24px; display: inline-block }} .tile {{ background: url( 'tile.png' ) }}
            .set {{ background-image: image-set("set.png" 1x) }} /* url(comment.png) */
            h1::after {{ content: "url(string.png)" }}
        """),
        "/css/first.css": sheet(
            "@import 'main.css?v=1'; h1 { color: var(--heading); border: 4px solid var(--border) }"
        ),
        "/empty.css": served(b"", "text/css"),
        "/lazy.js": served(
            """for (const one of document.querySelectorAll("[data-src]")) one.src = one.dataset.src;
            for (const one of document.querySelectorAll("[data-srcset]")) one.srcset = one.dataset.srcset;
            for (const one of document.querySelectorAll("[data-bg]")) one.style.background = `url(${one.dataset.bg})`;
            """,
            "text/javascript",
        ),
        "/js/main.js": served(f'import "./part.js"; {script.format("heading", "teal")}', "text/javascript"),
        "/js/part.js": served(script.format("border", "orange"), "text/javascript"),
        "/sprite.svg": served(
            '<svg xmlns="http://www.w3.org/2000/svg"><circle id="dot" cx="12" cy="12" r="10" fill="red"/></svg>',
            "image/svg+xml",
        ),
        "/app.webmanifest": served('{"icons": [{"src": "app-icon.png"}]}', "application/manifest+json"),
        "/moved.png": Reply.redirect("/moved-here.png", 301),
        "/paper.pdf": served(b"%PDF-1.4 " + uuid.uuid4().bytes, "application/pdf"),
    }
    theirs = {
        "/theme.css": sheet("@font-face { font-family: own; src: url(fonts/own.ttf?#iefix) } p { font-family: own }"),
        "/fonts/own.ttf?": served(font, "font/ttf"),
        "/widget": page_with(f'<img src="{site.url("/framed.png")}"><a href="/unfollowed">more</a>'),
    }
    head = """
        <link rel=stylesheet href="css/main.css?v=1"><link rel=stylesheet href=/empty.css>
        <link rel="shortcut icon" href=icon.png><link rel=apple-touch-icon href=touch.png>
        <link rel=manifest href=app.webmanifest><style>.element { background: URL(element.png) }</style>
        <script defer src=lazy.js></script><script type=module src=js/main.js></script>
    """
    markup = f"""
        <h1>Showcase</h1><img src=src.png><img src=moved.png><img srcset="small,1.png 1x,large.png 2x">
        <picture><source media="(min-width: 600px)" srcset=wide.png><img src=narrow.png></picture>
        <img data-src=lazy.png><img data-srcset="lazy-set.png 1x"><span class=box data-bg=lazy-bg.png></span>
        <video poster=poster.png width=40 height=40></video><input type=image src=button.png>
        <span class=box style="background: url(&quot;inline.png&quot;)"></span><span class="box element"></span>
        <span class="box tile"></span><span class="box set"></span><noscript><img src=noscript.png></noscript>
        <svg width=60 height=24><image href=in-svg.png x=30 width=24 height=24 /><use href="sprite.svg#dot"/></svg>
        <table background=cell.png><tr><td>A cell</table><a href=paper.pdf>A paper</a>
        <iframe src="{cdn.url("/widget")}"></iframe><iframe srcdoc="<img src=in-srcdoc.png>"></iframe>
    """
    site.route("/", page_with(markup, head))
    for host, answers in ((site, own), (cdn, theirs)):
        for target, answer in answers.items():
            host.route(target, answer)
    return [*map(site.url, own), *map(cdn.url, theirs)]
