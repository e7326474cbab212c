"""Time pushed entries from the hub's POST to their being stored, under `longline up` with the default gap.

python benchmarks/push.py [--entries N] [--lease S] [--own-hub]
"""

import argparse
import hmac
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from random import Random
from urllib.parse import parse_qsl

import requests

from longline import Crawler
from longline.testweb import Reply, Site, TestWeb, html
from longline.testweb.generated import article


class Hub(ThreadingHTTPServer):
    def __init__(self, lease: int) -> None:
        super().__init__(("127.0.0.1", 0), Subscribing)
        self.lease = lease
        self.form: dict[str, str] = {}
        self.granted: list[float] = []


class Subscribing(BaseHTTPRequestHandler):
    server: Hub

    def do_POST(self) -> None:
        form = self.server.form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.wfile.write(b"HTTP/1.0 202 Accepted\r\nContent-Length: 0\r\n\r\n")
        query = {"hub.mode": form["hub.mode"], "hub.topic": form["hub.topic"], "hub.challenge": "c"}
        query["hub.lease_seconds"] = str(self.server.lease)
        if session().get(form["hub.callback"], params=query, timeout=30).text == "c":
            self.server.granted.append(time.monotonic())


def session() -> requests.Session:
    direct = requests.Session()
    direct.trust_env = False
    return direct


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("gave up after a minute")
        time.sleep(0.02)


def atom(inside: str) -> bytes:
    return f'<feed xmlns="http://www.w3.org/2005/Atom">{inside}</feed>'.encode()


def time_entry(crawler: Crawler, site: Site, hub: Hub, name: str) -> float:
    site.route(f"/{name}", html(name, article(name, 300)))
    url = site.url(f"/{name}")
    body = atom(f'<entry><link href="{url}"/></entry>')
    signature = "sha256=" + hmac.digest(hub.form["hub.secret"].encode(), body, "sha256").hex()
    began = time.monotonic()
    session().post(hub.form["hub.callback"], body, headers={"X-Hub-Signature": signature}, timeout=30)
    wait_until(lambda: crawler.why(url).state == "stored")
    return time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, default=20)
    parser.add_argument("--lease", type=int, default=3)
    parser.add_argument("--own-hub", action="store_true", help="put the hub on the site's host")
    options, port, random = parser.parse_args(), free_port(), Random(0)
    with tempfile.TemporaryDirectory() as data, TestWeb() as web, Hub(options.lease) as hub, Crawler(data) as crawler:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        site = web.site("127.0.0.1" if options.own_hub else None)
        site.route("/feed.atom", Reply(atom(f'<link rel="hub" href="http://127.0.0.1:{hub.server_port}/"/>')))
        crawler.enqueue(site.url("/feed.atom"))
        flags = [f"callback_url=http://127.0.0.1:{port}", f"serve_port={port}", f"flower_port={free_port()}"]
        flags += ["allow_networks=127.0.0.1", "sitemaps=false"]
        command = [sys.executable, "-m", "longline", "up", "--data", data, *(f"--set={flag}" for flag in flags)]
        with subprocess.Popen(command) as up:
            try:
                wait_until(lambda: hub.granted)
                seconds = []
                for number in range(options.entries):
                    time.sleep(random.uniform(0, 2))
                    seconds.append(time_entry(crawler, site, hub, f"entry{number}"))
            finally:
                hub.shutdown()
                up.terminate()
    lapses = [later - earlier > options.lease for earlier, later in pairwise(hub.granted)]
    print(f"{len(seconds)} entries stored in {statistics.median(seconds):.2f} s (median), {max(seconds):.2f} s at most")
    print(f"{len(lapses)} renewals of a {options.lease} s lease, {sum(lapses)} of them late")


if __name__ == "__main__":
    main()
