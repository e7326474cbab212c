import contextlib
import itertools
import os
import ssl
import time
import uuid

import pytest
import trustme
from archives.made import written
from pipeline.imported import assert_adds_up
from servers.rig import sql

from longline import Crawler
from longline.runtime.private_servers.private import PrivateServers
from longline.state.settings.live import CACHE_SECONDS
from longline.state.settings.stored import set_value, unset_value
from longline.testweb import Reply, TestWeb
from longline.testweb.dns import DnsServer

_numbers = itertools.count()


@pytest.fixture(scope="session", autouse=True)
def _no_settings_of_the_developer():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("LONGLINE_")]:
            patch.delenv(name)
        yield


@pytest.fixture
def web():
    with TestWeb() as web:
        yield web


@pytest.fixture
def new_site(web, dns):
    """Makes hosts that no other test has used. A name gets a domain of its own under .test, in the test's DNS."""
    domain = f"d{next(_numbers)}.test"

    def without_sitemap(site):
        site.route("/sitemap.xml", Reply(status=404))
        return site

    def make(name=None, **options):
        number = next(_numbers)
        options.setdefault("address", f"127.1.{number // 250}.{number % 250 + 1}")
        if name is None:
            return without_sitemap(web.site(**options))
        host = f"{name}.{domain}".lstrip(".")
        dns.add(host, options["address"])
        return without_sitemap(web.site(host, **options))

    make.domain = domain
    return make


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def dns():
    with DnsServer() as server:
        yield server


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture
def tls_for(authority):
    def context(name, issuer=authority):
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        issuer.issue_cert(name).configure_cert(server)
        return server

    return context


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus")


@pytest.fixture(scope="session")
def crawler(data, dns, authority):
    """One corpus and one set of workers for most tests, which keep apart by their hosts."""
    authority.cert_pem.write_to_path(data / "ca.pem")
    settings = {"delay": 0, "fetch_deadline": 3, "dns_servers": [dns.nameserver], "ca_file": data / "ca.pem"}
    with Crawler(data, **settings) as crawler:
        yield crawler


@pytest.fixture
def crawl(crawler):
    def run(*seeds, using=crawler, **options):
        batch = using.enqueue(seeds, **options)
        assert batch.wait(120)
        return batch

    return run


@pytest.fixture
def origin():
    """One that no other test has, and that no name server knows."""
    return f"http://imported{next(_numbers)}.test"


@pytest.fixture
def take(crawler, tmp_path):
    """Imports the records as one file, with a name of its own."""

    def run(*records, using=crawler, **options):
        report = using.import_archive(written(tmp_path / f"made{next(_numbers)}.warc.gz", *records), **options)
        assert_adds_up(report)
        return report

    return run


@pytest.fixture
def own_crawler(tmp_path, dns):
    """For a test that needs other settings, or a corpus to itself."""
    made = []

    def make(**settings):
        made.append(Crawler(tmp_path / "data", **{"delay": 0, "dns_servers": [dns.nameserver]} | settings))
        return made[-1]

    yield make
    for crawler in made:
        crawler.close()


@pytest.fixture(scope="session")
def configure():
    """Changes a running corpus's settings for a while, as `config set` would."""

    @contextlib.contextmanager
    def change(crawler, **settings):
        servers = crawler._open(create=True)
        with servers.engine.begin() as connection:
            for key, value in settings.items():
                set_value(connection, key, value)
        time.sleep(CACHE_SECONDS + 0.1)
        try:
            yield
        finally:
            with servers.engine.begin() as connection:
                for key in settings:
                    unset_value(connection, key)
            time.sleep(CACHE_SECONDS + 0.1)

    return change


@pytest.fixture(scope="session")
def outside_servers(tmp_path_factory):
    with PrivateServers(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


@pytest.fixture
def by_url(outside_servers, tmp_path):
    """The environment of a user with an empty database and a Redis."""
    name = f"corpus_{uuid.uuid4().hex}"
    sql(outside_servers.database_url, f"CREATE DATABASE {name}")
    return {
        "LONGLINE_DATABASE_URL": outside_servers.database_url.replace("/postgres?", f"/{name}?"),
        "LONGLINE_REDIS_URL": outside_servers.redis_url,
        "LONGLINE_DATA": str(tmp_path / "data"),
        "LONGLINE_ALLOW_NETWORKS": "127.0.0.0/8",
    }
