"""`longline up` on a corpus of its own, and clients for it."""

import contextlib
import itertools
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest
import requests
from pipeline.rig import free_port, running, wait_until

from longline import Crawler
from longline.testweb import Reply, TestWeb

ALLOWED, FORBIDDEN = "127.4.0", "127.5.0"
_numbers = itertools.count(1)


class Client(requests.Session):
    def __init__(self, base, token=None):
        super().__init__()
        self.base, self.trust_env = base, False
        if token:
            self.headers["Authorization"] = f"Bearer {token}"

    def request(self, method, path, **options):
        return super().request(method, self.base + path, **{"timeout": 120} | options)

    def ok(self, method, path, body=None, **query):
        answer = self.request(method, path, json=body, params=query)
        assert answer.ok, answer.text
        return answer.json()

    def read(self, path, **query):
        return self.ok("GET", path, **query)

    def every(self, path, **query):
        """The items of all pages."""
        pages = [self.read(path, **query)]
        while cursor := pages[-1]["next"]:
            pages.append(self.read(path, **query, cursor=cursor))
        return [item for page in pages for item in page["items"]]

    def crawl(self, *urls, **options):
        return self.finished(self.ok("POST", "/batches", {"urls": urls, **options})["name"])

    def finished(self, name):
        def ended():
            batch = self.read(f"/batches/{quote(name, safe='')}")
            return batch["done"] and batch["runs"][-1]["ended_at"] and batch

        return wait_until(ended)


def fault(answer):
    """Its status, and the first field that it blames with the cause."""
    [first, *_] = answer.json()["fields"]
    assert first["field"] in answer.json()["error"] or first["cause"] == answer.json()["error"]
    return answer.status_code, first["field"], first["cause"]


@dataclass
class Served:
    data: Path
    base: str
    link: str
    crawler: Crawler
    web: TestWeb
    tokens: dict[str, str]

    def client(self, role="write", prefix="/api/v1"):
        return Client(self.base + prefix, self.tokens.get(role))

    def site(self, network=ALLOWED):
        site = self.web.site(address=f"{network}.{next(_numbers)}")
        site.route("/sitemap.xml", Reply(status=404))
        return site


@contextlib.contextmanager
def serving(data, **settings):
    settings = {"allow_networks": f"{ALLOWED}.0/24", "delay": 0, "parse_processes": 1} | settings
    settings |= {"serve_port": free_port(), "flower_port": free_port()}
    with pytest.MonkeyPatch.context() as patch, TestWeb() as web, contextlib.ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("LONGLINE_")]:
            patch.delenv(name)
        crawler = stack.enter_context(Crawler(data))
        tokens = {role: crawler.add_token(f"to {role}", role=role) for role in ("read", "write")}
        up = stack.enter_context(
            running("up", "--data", data, *(f"--set={key}={own}" for key, own in settings.items()))
        )
        link = next(found[0] for line in up.stdout if (found := re.search(r"http\S+/sign-in\S+", line)))
        yield Served(data, link.partition("/sign-in")[0], link, crawler, web, tokens)
    log = (data / "logs" / "serve.log").read_text()
    assert "a request failed" not in log, log
    assert not [secret for secret in (*tokens.values(), link.partition("=")[2]) if secret in log]
