"""One `longline up` and all its feeds, begun together so that their waits overlap."""

import contextlib
import os
import socket
import ssl
from dataclasses import dataclass

import pytest
import trustme
from pipeline.rig import page, running
from sqlalchemy import text
from websub.hub import Hub, atom

from longline import Crawler
from longline.pipeline.frontier.user_feeds import add_feeds
from longline.state.settings.stored import set_value
from longline.testweb import Reply, Site, TestWeb


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Feed:
    site: Site
    hub: Hub
    world: "World"

    @property
    def url(self):
        return self.site.url("/feed")

    def publish(self, *urls, hub=None):
        body = atom(*urls, hub=(hub or self.hub).url, topic=self.site.url("/topic?a=1%262+3"))
        self.site.route("/feed", Reply(body, headers=[("Content-Type", "application/atom+xml")]))

    def entry(self, target):
        self.site.route(target, page())
        return self.site.url(target)

    def listing(self):
        query = "SELECT *, date_part('epoch', due_at - checked_at) AS wait FROM listings WHERE url = :url"
        return self.world.sql(query, url=self.url)[0]

    def subscriptions(self):
        return self.world.sql("SELECT * FROM subscriptions WHERE topic LIKE :site", site=self.site.url("/%"))

    def trouble(self):
        return next((row.trouble for row in self.subscriptions()), None)


class World(dict):
    def __init__(self, stack, data):
        self.data, self.port, self.hubs = data, free_port(), []
        self._stack = stack
        self.web = stack.enter_context(TestWeb())
        self.crawler = stack.enter_context(Crawler(data))
        self.servers = self.crawler._open(create=True)

    def sql(self, query, **parameters):
        with self.servers.engine.begin() as connection:
            result = connection.execute(text(query), parameters)
            return result.all() if result.returns_rows else None

    def configure(self, **settings):
        with self.servers.engine.begin() as connection:
            for key, value in settings.items():
                set_value(connection, key, value)

    def hub(self, address=None, **options):
        self.hubs.append(Hub(address or f"127.2.0.{len(self.hubs) + 1}", **options))
        self._stack.callback(self.hubs[-1].close)
        return self.hubs[-1]

    def add(self, name, hub, *batches, site=None):
        """Each of `batches` is the options of one that reads the feed."""
        feed = self[name] = Feed(site or self.web.site(), hub, self)
        feed.site.route("/", page())
        feed.publish()
        for number, options in enumerate(batches or [{}]):
            self.crawler.enqueue(feed.site.url(), name=f"{name}{number}", **options)
            with self.servers.engine.begin() as connection:
                add_feeds(connection, [feed.url], f"{name}{number}", self.servers.settings(), True)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    data = tmp_path_factory.mktemp("websub")
    with contextlib.ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        for name in [name for name in os.environ if name.startswith("LONGLINE_")]:
            patch.delenv(name)
        world, authority, tls = World(stack, data), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.2.1.2").configure_cert(tls)
        authority.cert_pem.write_to_path(data / "ca.pem")
        (data / "blocked.txt").write_text("127.2.1.1\n")
        world.configure(
            delay=0.2,
            callback_url=f"http://127.0.0.1:{world.port}/hooks/",
            serve_port=world.port,
            flower_port=free_port(),
            max_push_bytes=20_000,
            allow_networks="127.2.0.0/16",
            block_lists=[data / "blocked.txt"],
            ca_file=data / "ca.pem",
            parse_processes=1,
            sitemaps=False,
        )
        _add_feeds(world, tls)
        stack.enter_context(running("up", "--data", data))
        yield world


def _add_feeds(world, tls):
    hub = world.hub
    world.add("plain", hub(), {"exclude": "/secret|/second"}, {"exclude": "/secret"})
    world.add("manual", hub(verifies=None))
    world.add("brief", hub(lease=3, verifies="before"))
    world.add("lapsing", hub(lease=3))
    world.add("flaky", hub(answers=[(503, {"Retry-After": "3"})]))
    world.add("guarded", hub("127.3.0.1"))
    world.add("blocked", hub("127.2.1.1"))
    world.add("looping", hub(answers=[(307, {"Location": "/hub"})] * 50))
    world.add("once", hub(), {"recrawl": "never"})
    world.add("cancelled", hub(), {}, {})
    for name in ("denied", "removed", "moving", "pinged"):
        world.add(name, hub())
    for status in (307, 308):
        target = world[f"target{status}"] = hub(lease=2)
        world.add(f"redirect{status}", hub(answers=[(status, {"Location": target.url})] * 1000))
    world["unsafe"] = hub()
    world.add("downgraded", hub("127.2.1.2", tls=tls, answers=[(307, {"Location": world["unsafe"].url})]))
    own = world.web.site(address="127.2.1.3")
    world.add("own", hub(own.address, lease="0.1"), site=own)
    shared = hub()
    for number in range(4):
        world.add(f"shared{number}", shared)
