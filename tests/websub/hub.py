"""A WebSub hub on loopback, for one feed."""

import hmac
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import requests


def call(method, url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, timeout=20, **options)


def atom(*urls, hub=None, topic=None):
    links = "".join(f'<link rel="{rel}" href="{url}"/>' for rel, url in (("hub", hub), ("self", topic)) if url)
    entries = "".join(f'<entry><id>{url}</id><link href="{url}"/></entry>' for url in urls)
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>News</title>{links}{entries}</feed>'.encode()


class Hub:
    """`answers` are the (status, headers) of its first requests. `verifies` is "after" answering, "before" or None."""

    def __init__(self, address, lease=3600, answers=(), verifies="after", tls=None):
        self.lease, self.answers, self.verifies = lease, list(answers), verifies
        self.requests = []  # (time, path, form)
        self.verified = []  # (time, mode)
        hub = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                assert self.headers["Content-Type"] == "application/x-www-form-urlencoded"
                form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
                hub.requests.append((time.monotonic(), self.path, form))
                status, headers = hub.answers.pop(0) if hub.answers else (202, {})
                if status == 202 and hub.verifies == "before":
                    hub.verify(form)
                self.send_response(status)
                for name, value in (headers | {"Content-Length": "0"}).items():
                    self.send_header(name, value)
                self.end_headers()
                if status == 202 and hub.verifies == "after":
                    hub.verify(form)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer((address, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{address}:{self._server.server_port}/hub"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    @property
    def form(self):
        return self.requests[-1][2]

    def ask(self, form=None, method="GET", **changes):
        form = form or self.form
        query = {"mode": form["hub.mode"], "topic": form["hub.topic"], "challenge": "c", "lease_seconds": self.lease}
        return call(method, form["hub.callback"], params={f"hub.{k}": v for k, v in (query | changes).items()})

    def verify(self, form):
        challenge = uuid.uuid4().hex
        if self.ask(form, challenge=challenge).text == challenge:
            self.verified.append((time.monotonic(), form["hub.mode"]))

    def modes(self):
        return [mode for _, mode in self.verified]

    def signature(self, body, method="sha256"):
        return f"{method}={hmac.new(self.requests[0][2]['hub.secret'].encode(), body, method).hexdigest()}"

    def push(self, body, method="sha256", chunked=False):
        return self.post(iter([body]) if chunked else body, self.signature(body, method))

    def post(self, data, signature):
        headers = {"Content-Type": "application/atom+xml", "X-Hub-Signature": signature}
        return call("POST", self.form["hub.callback"], data=data, headers=headers).status_code

    def close(self):
        self._server.shutdown()
        self._server.server_close()
