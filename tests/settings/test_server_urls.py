"""What is wrong with a server's URL is said without any part of its password."""

import pytest

from longline import UsageError
from longline.core.settings.database_address import database_address
from longline.core.settings.redis_address import redis_address
from longline.core.settings.values import convert


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://:Sec/retXYZ@host", "%2F"),
        ("redis://:123/retXYZ@host", "%2F"),
        ("redis://:Sec#retXYZ@host", "%23"),
        ("redis://:123#retXYZ@host", "%23"),
        ("redis://:123?retXYZ=1@host", "%3F"),
        ("redis://:Sec[retXYZ@host", "%5B"),
        ("redis://host?password=Sec&retXYZ", "%26"),
        ("unix://:Sec/retXYZ@/run/redis.sock", "%2F"),
        ("redis://:SecretXYZ@host/crawl", "database's number"),
        ("redis://:SecretXYZ@host?decode_responses=1", "unknown option 'decode_responses'"),
        ("redis://:SecretXYZ@host?db=five", "'db'"),
        ("redis://:SecretXYZ@host?ssl_ca_certs=ca.pem", "rediss://"),
        ("rediss://:SecretXYZ@host?ssl_cert_reqs=maybe", "required, optional or none"),
        ("redis://:SecretXYZ@one,other", "redis+sentinel://"),
        ("redis://host?sentinel_password=SecretXYZ", "redis+sentinel://"),
        ("sentinel://:SecretXYZ@one:26379", "/NAME/DB"),
        ("sentinel://one:26379;sentinel://other:26379/0", "HOST:PORT,HOST:PORT"),
        ("amqp://:SecretXYZ@host", "starts with redis://"),
    ],
)
def test_a_bad_redis_url(url, advice):
    with pytest.raises(UsageError) as raised:
        convert("redis_url", url, "the test")
    assert advice in str(raised.value)
    assert not any(piece in str(raised.value) for piece in ("Sec", "XYZ", "123"))


def test_sentinels_have_their_own_port_and_password():
    address = redis_address("rediss+sentinel://me:p%2Fw@one,[::1]:7/crawl/3?sentinel_password=other")
    assert (address.hosts, address.service, address.tls) == ((("one", 26379), ("::1", 7)), "crawl", True)
    assert address.options == {"username": "me", "password": "p/w", "db": 3}
    assert address.sentinel_access == {"password": "other"}
    assert not any(secret in repr(address) for secret in ("p/w", "p%2Fw", "other"))


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("postgresql://u:Sec%retXYZ@host/db", "%25"),
        ("postgresql://u:Sec%ffXYZ@host/db", "%25"),
        ("postgresql://u:Sec@retXYZ@host/db", "%40"),
        ("postgresql://u:Sec/retXYZ@host/db", "%2F"),
        ("postgresql://u:123/retXYZ@host/db", "%2F"),
        ("postgresql://u:123/a?retXYZ=1@host/db", "%2F"),
        ("postgresql://host/db?password=Sec&retXYZ=1", "%26"),
        ("postgresql://u:SecretXYZ", "cannot be read"),
        ("postgresql://u:SecretXYZ@host/db?ssl=true&pool=5", 'unknown option "pool"'),
        ("mysql://u:SecretXYZ@host/db", "starts with postgresql://"),
    ],
)
def test_a_bad_database_url(url, advice):
    with pytest.raises(UsageError) as raised:
        convert("database_url", url, "the test")
    assert advice in str(raised.value)
    assert not any(piece in str(raised.value) for piece in ("Sec", "XYZ", "123"))


@pytest.mark.parametrize("password", ["a#b", "a?b", "a[b", "a:b"])
def test_a_database_url_may_have_what_libpq_takes(password):
    address = database_address(f"postgresql+psycopg2://u:{password}@one:5432,[::1]:5433/db?sslmode=require")
    assert address.label == "postgresql+psycopg2://one:5432,[::1]:5433/db"
    wanted = {"user": "u", "password": password, "host": "one,::1", "port": "5432,5433", "dbname": "db"}
    assert address.parameters == wanted | {"sslmode": "require"}
