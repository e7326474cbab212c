"""Stands between Longline and OpenSearch on loopback, as a balancer would, and has the faults that a test gives it."""

import json
import threading
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import quote

import urllib3

PASSWORD = "s3cret/p@ss wörd"


class Request(NamedTuple):
    method: str
    path: str
    body: bytes

    def items(self):
        """Of a bulk request: each item's id and lines."""
        lines = iter(self.body.splitlines(keepends=True) if "/_bulk" in self.path else ())
        for line in lines:
            [(action, target)] = json.loads(line).items()
            yield target["_id"], line + (next(lines) if action == "index" else b"")


class Gateway:
    """`fault` gets each request, and gives a status and an answer, "drop", "hang", or None to pass it on."""

    def __init__(self, target, tls=None):
        self.fault, self.log = lambda request: None, []
        self._target, self._closed, self._pool = target, threading.Event(), urllib3.PoolManager(maxsize=20)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self._server.handle_error = lambda *_: None  # clients leave in the middle
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}/search"
        self.url = self.address.replace("//", f"//crawler:{quote(PASSWORD, safe='')}@")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def pass_on(self, request):
        options = {"body": request.body or None, "headers": {"Content-Type": "application/json"}, "retries": False}
        reply = self._pool.urlopen(request.method, self._target + request.path, **options)
        return reply.status, reply.json()

    def refusing(self, status_of):
        """A fault that keeps from the server each item of a bulk request for whose id `status_of` gives a status."""

        def fault(request):
            if not (items := [(status_of(id), lines) for id, lines in request.items()]):
                return None
            body = b"".join(lines for status, lines in items if not status)
            taken = iter(self.pass_on(request._replace(body=body))[1]["items"] if body else ())
            error = {"type": "some_exception", "reason": "not \x1b[31mnow"}
            return 200, {"items": [{"index": {"status": s, "error": error}} if s else next(taken) for s, _ in items]}

        return fault

    def _answer(self, request, authorization):
        if authorization != "Basic " + b64encode(f"crawler:{PASSWORD}".encode()).decode():
            return 401, {"error": f"refused {authorization}"}
        self.log.append(request)
        answer = self.fault(request) or self.pass_on(request)
        if answer == "hang":
            self._closed.wait(60)
        return answer

    def _handler(self):
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path.removeprefix("/search"), body)
                if isinstance(answer := gateway._answer(request, self.headers["Authorization"]), tuple):
                    content = json.dumps(answer[1]).encode()
                    with suppress(OSError):
                        self.send_response(answer[0])
                        self.send_header("Content-Length", str(len(content)))
                        self.end_headers()
                        self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *_):
                pass

        return Handler
