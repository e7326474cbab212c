import ssl
from contextlib import ExitStack
from ipaddress import ip_address

import pytest
import trustme

from longline.net.client import Client, HttpOptions
from longline.net.resolver import Resolver
from longline.testweb import TestWeb
from longline.testweb.dns import DnsServer


@pytest.fixture
def web():
    with TestWeb() as web:
        yield web


@pytest.fixture
def site(web):
    return web.site()


@pytest.fixture
def dns():
    with DnsServer() as server:
        yield server


@pytest.fixture
def new_resolver(dns, tmp_path):
    return lambda **options: Resolver([dns.nameserver], **{"hosts_file": tmp_path / "hosts", **options})


@pytest.fixture
def new_client(new_resolver):
    """Unless a test gives its own guard, the client can reach loopback and nothing else."""
    with ExitStack() as clients:

        def new(permits=lambda host, ip: ip_address(ip).is_loopback, **options):
            options = HttpOptions(**{"user_agent": "longline-test", "deadline": 10, **options})
            return clients.enter_context(Client(options, new_resolver(), permits))

        yield new


@pytest.fixture
def client(new_client):
    return new_client()


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return str(path)


@pytest.fixture
def certified(authority):
    def server_context(*names, **options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names, **options).configure_cert(context)
        return context

    return server_context
