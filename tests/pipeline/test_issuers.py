"""Servers that leave out their intermediate certificates."""

import ssl
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, pkcs7
from pipeline.rig import fetched, page, paths

from longline import Crawler
from longline.testweb import Reply

GAP = 0.2


class Certified:
    """An authority, or with `host` a server. Without an issuer it signs itself."""

    def __init__(self, issuer=None, urls=(), host=None, respelt=False):
        self.key, now, name = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC), f"ca {uuid.uuid4()}"
        self.name = x509.Name.from_rfc4514_string(f"CN={name}")
        own = x509.Name.from_rfc4514_string(f"CN={name.upper()}") if respelt else self.name
        times = now - timedelta(days=1), now + timedelta(days=1)
        builder = x509.CertificateBuilder(
            issuer.name if issuer else own, self.name, self.key.public_key(), x509.random_serial_number(), *times
        ).add_extension(x509.BasicConstraints(host is None, None), critical=True)
        if host:
            builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        if urls:
            method = x509.AuthorityInformationAccessOID.CA_ISSUERS
            places = [x509.AccessDescription(method, x509.UniformResourceIdentifier(url)) for url in urls]
            builder = builder.add_extension(x509.AuthorityInformationAccess(places), critical=False)
        self.certificate = builder.sign((issuer or self).key, hashes.SHA256())
        self.der, self.pem = map(self.certificate.public_bytes, (Encoding.DER, Encoding.PEM))


@pytest.fixture(scope="module")
def root():
    return Certified()


@pytest.fixture(scope="module")
def crawler(tmp_path_factory, dns, root):
    data = tmp_path_factory.mktemp("issuers")
    (data / "root.pem").write_bytes(root.pem)
    settings = {"ca_file": data / "root.pem", "allow_networks": ["127.1.0.0/16"], "fetch_workers": 1, "max_fetches": 1}
    with Crawler(data, delay=GAP, dns_servers=[dns.nameserver], **settings) as crawler:
        yield crawler


@pytest.fixture
def secure(new_site, tmp_path):
    def make(issuer, *urls, name="www", certified=None, sends=b"", **options):
        own = Certified(issuer, urls, f"{certified or name}.{new_site.domain}")
        key = own.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "server.pem").write_bytes(key + own.pem + sends)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "server.pem")
        site = new_site(name, tls=context, **options)
        site.route("/", page("/a"))
        site.route("/a", page())
        return site

    return make


def failure(batch):
    [seed] = batch.seeds()
    assert (seed.state, seed.reason) == ("failed", "tls")
    return seed.rule


@pytest.mark.parametrize("form", ["der", "pem", "pkcs7"])
def test_the_issuer_is_fetched_once_for_all_its_hosts(crawl, site, secure, root, form):
    middle = Certified(root)
    bundle = pkcs7.serialize_certificates([middle.certificate, root.certificate], Encoding.DER)
    site.route("/ca", Reply(getattr(middle, form, bundle)))
    hosts = [secure(middle, "ldap://x.test/ca", site.url("/ca"), name=name) for name in ("one", "two", "three")]
    assert len(list(crawl(*(host.url() for host in hosts)).documents())) == 6
    assert site.targets() == ["/ca"]


def test_a_longer_chain_is_followed_with_the_authoritys_gap(crawl, site, secure, root):
    upper = Certified(root)
    lower = Certified(upper, [site.url("/upper")])
    site.route("/old", Reply.redirect("/lower", 301))
    site.route("/lower", Reply(lower.der))
    site.route("/upper", Reply(upper.der))
    server = secure(lower, site.url("/missing"), site.url("/old"))
    assert paths(crawl(server.url()), server) == ["/", "/a"]
    assert site.targets() == ["/missing", "/old", "/lower", "/upper"]
    assert site.shortest_gap() >= GAP * 0.95


def test_only_the_missing_part_of_a_chain_is_fetched_even_from_the_same_host(crawl, new_site, secure, root):
    plain, upper = new_site("www"), Certified(root)
    lower = Certified(upper, [plain.url("/upper")])
    plain.route("/upper", Reply(upper.der))
    server = secure(lower, plain.url("/lower"), sends=lower.pem, address=plain.address)
    assert paths(crawl(server.url()), server) == ["/", "/a"]
    assert fetched(plain) == ["/upper"]


@pytest.mark.parametrize("respelt", [False, True])
def test_a_fetched_certificate_is_never_a_root(crawl, site, secure, respelt):
    stranger = Certified(respelt=respelt)  # OpenSSL ignores case when it asks whether a certificate is self-signed
    site.route("/ca", Reply(stranger.der))
    server = secure(stranger, site.url("/ca"))
    assert "not trusted" in failure(crawl(server.url()))
    assert server.targets() == []


def test_nor_is_an_intermediate_of_an_unknown_root(crawl, site, secure):
    middle = Certified(Certified())
    site.route("/ca", Reply(middle.der))
    assert "bad certificate" in failure(crawl(secure(middle, site.url("/ca")).url()))


def test_the_hosts_name_is_still_checked(crawl, site, secure, root):
    middle = Certified(root)
    site.route("/ca", Reply(middle.der))
    assert "mismatch" in failure(crawl(secure(middle, site.url("/ca"), certified="other").url()))


def test_the_address_guard_holds(crawl, new_site, secure, root):
    inside, middle = new_site(address="127.2.0.8"), Certified(root)
    inside.route("/ca", Reply(middle.der))
    assert "neither public nor allowed" in failure(crawl(secure(middle, inside.url("/ca")).url()))
    assert inside.targets() == []


def test_junk_is_named_and_an_endless_chain_ends(crawl, site, secure, root):
    site.route("/junk", page())
    assert "no certificate" in failure(crawl(secure(Certified(root), site.url("/junk"), name="junk").url()))
    issuer = root
    for number in range(10):
        issuer = Certified(issuer, [site.url(f"/{number - 1}")])
        site.route(f"/{number}", Reply(issuer.der))
    failure(crawl(secure(issuer, site.url("/9")).url()))
    assert len(site.targets()) <= 7
