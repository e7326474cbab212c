"""A site behind a login form, with sessions that can be made to end in each way that sites have."""

import gzip
import secrets
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, quote

from pipeline.rig import page

from longline.testweb import Reply
from longline.testweb.messages import HTML_TYPE

PASSWORD = "c0rrect horse & battery"
FORM = """<!doctype html><title>Sign in</title><form action="/search"><input name="q"></form>
<form method="post" action="{action}"><input type="hidden" name="token" value="{token}">
<input name="user"><input type="password" name="secret"><button name="do" value="enter">Enter</button></form>"""


class Members:
    """`/` links to `/p1` and so on. `turns_away` names what a stranger gets."""

    def __init__(self, site, pages=5, turns_away="redirect", links=()):
        self.site, self.turns_away, self.password, self.action = site, turns_away, PASSWORD, "/login"
        self.targets = ["/", *(f"/p{number}" for number in range(1, pages))]
        self.pages = {target: page(*self.targets, *links) for target in self.targets}
        self.sessions, self.issued, self.posts = {}, [], []
        self.session_requests = 10**9  # after which a session ends
        site.route("/robots.txt", Reply.text("User-agent: *\nDisallow: /login\n"))
        site.route("/expired", page())
        site.fallback(self.answer)

    def log_in(self, crawler, password=PASSWORD):
        crawler.set_host(
            self.site.host, login=self.site.url("/login"), login_fields={"user": "ada", "secret": password}
        )

    def new_session(self):
        self.issued.append(secrets.token_hex(16))
        self.sessions[self.issued[-1]] = self.session_requests
        return self.issued[-1]

    def form(self, status=200):
        token = secrets.token_hex(8)
        body = FORM.format(action=self.action, token=token).encode()
        return Reply(body, status, [HTML_TYPE, ("Set-Cookie", f"csrf={token}; Path=/")])

    def refuse_login(self):
        return self.form()

    def answer(self, request):
        cookies = {name: one.value for name, one in SimpleCookie(request.headers.get("cookie", "")).items()}
        if request.method == "POST":
            self.posts.append(sent := dict(parse_qsl(request.body.decode())))
            if sent != {"token": cookies.get("csrf"), "user": "ada", "secret": self.password, "do": "enter"}:
                return self.refuse_login()
            cookie = f"sid={self.new_session()}; Path=/; HttpOnly"
            return Reply(status=302, headers=[("Set-Cookie", cookie), ("Location", "/")])
        if request.target.startswith("/login"):
            return self.form()
        if self.sessions.get(session := cookies.get("sid"), 0) <= 0:
            return self.turn_away(request)
        self.sessions[session] -= 1
        answer = self.pages.get(request.target, Reply(status=404))
        return answer if isinstance(answer, Reply) else answer(request, session)

    def turn_away(self, request):
        login = f"/login?next={quote(request.target, safe='')}"
        return {
            "redirect": lambda: Reply.redirect(login),
            "form": self.form,
            "401": lambda: Reply(status=401),
            "403": lambda: self.form(403),
            "404": lambda: Reply(status=404),
            "notice": lambda: Reply.redirect("/expired"),
            "teaser": lambda: page("/w?title=Spezial:Anmelden"),
            "script": lambda: Reply(f"<script>location.href = '{login}'</script>".encode(), headers=[HTML_TYPE]),
        }[self.turns_away]()

    def end_session(self, answer):
        def ends(request, session):
            del self.sessions[session]
            return answer

        return ends


def kept_in(data):
    """All that the WARC files and the logs hold."""
    archives = [gzip.decompress(path.read_bytes()) for path in data.glob("warc/*.warc.gz")]
    assert archives
    return b"".join(archives + [path.read_bytes() for path in data.glob("logs/*")]).decode("latin-1")
