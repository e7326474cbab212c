"""Redis as companies run it: shared, restricted, and reached by all kinds of URL."""

import tempfile
from contextlib import closing, suppress
from unittest.mock import Mock
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
from pipeline.company_servers import RedisServer, at_first_request
from pipeline.rig import fetched, free_port, longline, rows, running, tree, wait_until
from redis import RedisError

from longline import LonglineError
from longline.pipeline.frontier.leasing import Lease
from longline.runtime.celery_config import GuestCelery, celery_config
from longline.runtime.processes import Child
from longline.runtime.redis_fitness import require_fit
from longline.runtime.sender import Sender
from longline.runtime.servers import Servers
from longline.state.connections import SERVER_ERRORS, explained
from longline.state.redis_connections import open_redis
from longline.state.settings.sources import Layers

QUICK = ("--set", "fetch_deadline=5", "--set", "parse_processes=1")  # a visit that was lost waits for its deadline


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


def opened(by_url, redis_url):
    given = {"database_url": by_url["LONGLINE_DATABASE_URL"], "redis_url": redis_url, "data": by_url["LONGLINE_DATA"]}
    return Servers(Layers().under(given, "the test"), create=True)


def test_visits_that_cannot_be_sent_are_an_outage_that_names_its_cause(by_url, redis):
    visits = [("a.queue", [Mock(spec=Lease, batch="b", host="h", pages=1, token="t")])]
    with opened(by_url, redis.url) as servers, closing(Sender(servers)) as sender:
        sender.fetch(visits)
        redis.ask("CONFIG SET", "maxmemory", 1)
        with pytest.raises(SERVER_ERRORS):
            sender.fetch(visits)
        with pytest.raises(LonglineError, match=r"^cannot use Redis: command not allowed .*maxmemory"), explained():
            sender.fetch(visits)
        redis.ask("CONFIG SET", "maxmemory", 0)
        sender.fetch(visits)
        assert redis.ask("LLEN", f"{servers.prefix}a.queue") == 2


def test_a_crawl_waits_for_a_redis_that_is_full(by_url, redis, site):
    targets, own = tree(site, 20), by_url | {"LONGLINE_REDIS_URL": redis.url}
    at_first_request(site, "/p5", lambda: redis.ask("CONFIG SET", "maxmemory", 1))
    with running("crawl", site.url(), "--delay", 0.05, "--set", "lease_seconds=3", *QUICK, **own) as crawl:
        wait_until(lambda: "/p5" in site.targets())
        wait_until(lambda: redis.ask("INFO", "errorstats").get("errorstat_OOM", {}).get("count", 0) > 10)
        redis.ask("CONFIG SET", "maxmemory", 0)
        errors = crawl.communicate()[1]
    assert (crawl.returncode, "Traceback" in errors) == (0, False), errors
    assert len(rows("export", **own)) == len(targets)


def test_a_process_that_ends_with_a_long_line_is_quoted_from_its_start(by_url, redis, tmp_path):
    with opened(by_url, redis.url) as servers:
        child = Child(servers, ["beat", "--max-interval", "x" * 5000], tmp_path / "child.log")
        wait_until(lambda: not child.alive)
        child.kill()
    assert child.exit_cause().startswith("Error: Invalid value for '--max-interval': 'xxx")


@pytest.mark.parametrize(
    "form",
    [
        "redis://:p;a%40ss@{place}?db=5",
        "redis://default:p;a@ss@{place}/5/",
        "redis://{place}/5?username=default&password=p%3Ba%40ss&protocol=2&health_check_interval=10",
        "redis://:p;a@ss@{place}/5?retry_on_timeout=yes&max_connections=20&socket_keepalive=no",
        "unix://:p;a%40ss@{socket}?db=5",
    ],
)
def test_a_url_means_the_same_to_our_client_and_to_kombu(form, tmp_path):
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as short,
        RedisServer(tmp_path / "redis", f"unixsocket {short}/s", password="p;a@ss") as server,
    ):
        url = form.format(place=f"127.0.0.1:{server.port}", socket=f"{short}/s")
        with GuestCelery() as celery, open_redis(url) as ours, server.client(db=5) as theirs:
            celery.conf.update(celery_config(url, "longline:a:"))
            celery.send_task("longline.parse", ignore_result=True)
            assert ours.llen("longline:a:longline.parse") == theirs.llen("longline:a:longline.parse") == 1


def test_workers_and_flower_use_a_private_ca_and_never_show_the_password(by_url, site, tmp_path, authority):
    targets, port = tree(site, 6), free_port()

    def flower(path):
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/{path}", timeout=30) as answer:
            return answer.read().decode()
        return ""

    with RedisServer(tmp_path / "redis", password="sec;ret", tls=authority) as server:
        options = urlencode(server.tls_options | {"ssl_cert_reqs": "CERT_REQUIRED"})
        own = by_url | {"LONGLINE_REDIS_URL": f"rediss://:sec;ret@127.0.0.1:{server.port}/2?{options}"}
        assert longline("seed", site.url(), "--delay", 0, **own).returncode == 0
        with running("up", "--set", f"flower_port={port}", *QUICK, **own | {"LONGLINE_SERVE_PORT": str(free_port())}):
            wait_until(lambda: len(fetched(site)) == len(targets))
            wait_until(lambda: all(word in flower("api/workers?refresh=1") for word in ('"stats"', '"conf"')))
            wait_until(lambda: '"name": "longline.parse", "messages": ' in flower("api/queues/length"))
            shown = flower("api/workers") + flower("broker")
    logs = "".join(log.read_text() for log in (tmp_path / "data" / "logs").iterdir())
    assert f"rediss://127.0.0.1:{server.port}/2" in shown
    assert "sec;ret" not in shown + logs and "sec%3Bret" not in shown + logs


@pytest.mark.parametrize("answer", ["ack", "reject"])
def test_a_message_that_cannot_be_answered_gives_its_place_to_the_next(redis, answer):
    with GuestCelery() as celery:
        celery.conf.update(celery_config(redis.url, "longline:a:"))
        celery.send_task("longline.parse", ignore_result=True)
        with celery.connection_for_read() as connection:
            channel = connection.default_channel
            channel.basic_qos(prefetch_count=1)
            message = channel.basic_get("longline.parse")
            assert not channel.qos.can_consume()
            redis.ask("ACL SETUSER", "default", "-zrem")
            with pytest.raises(RedisError):
                getattr(message, answer)()
            redis.ask("ACL SETUSER", "default", "+zrem")
            assert channel.qos.can_consume()


ALLOWED = "~longline:* &* +@all -@dangerous"


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        (["user crawler on >SecretXYZ ~longline:* resetchannels &longline:* +@all"], "forbids `PSUBSCRIBE .*pidbox`"),
        (["user crawler on >SecretXYZ ~longline:* resetchannels +@all"], "forbids `PUBLISH "),
        (["user crawler on >SecretXYZ ~shop:* &* +@all"], "forbids `GET longline:"),
        ([f"user crawler on >SecretXYZ {ALLOWED} -@scripting"], "forbids `EVAL "),
        ([f"user crawler on >SecretXYZ {ALLOWED} -multi"], "forbids `MULTI`"),
        ([f"user crawler on >SecretXYZ {ALLOWED}", "maxmemory 1"], "raise its maxmemory"),
        ([f"user crawler on >SecretXYZ {ALLOWED}", 'rename-command EVALSHA ""'], "refuses EVALSHA"),
        ([f"user crawler on >other {ALLOWED}"], "invalid username-password"),
    ],
)
def test_a_redis_that_cannot_carry_a_crawl_is_refused_and_left_empty(lines, advice, tmp_path):
    with RedisServer(tmp_path / "redis", *lines) as server:
        url = f"redis://crawler:SecretXYZ@127.0.0.1:{server.port}"
        with open_redis(url) as client, pytest.raises(LonglineError, match=advice) as raised:
            require_fit(client, url, "longline:a:")
        assert (server.ask("DBSIZE"), "XYZ" in str(raised.value)) == (0, False)


def test_a_cluster_a_replica_and_a_bare_sentinel_are_refused(redis, tmp_path):
    kinds = {
        "cluster mode": RedisServer(tmp_path / "cluster", "cluster-enabled yes", f"cluster-port {free_port()}"),
        "is a replica": RedisServer(tmp_path / "replica", f"replicaof 127.0.0.1 {redis.port}"),
        "it is a Sentinel": RedisServer(tmp_path / "sentinel", sentinel=True),
    }
    for advice, server in kinds.items():
        with server, open_redis(server.url) as client, pytest.raises(LonglineError, match=advice):
            require_fit(client, server.url, "longline:a:")


def test_commands_refuse_an_acl_without_channels_and_work_with_the_one_that_they_advise(by_url, redis, site):
    targets = tree(site, 6)
    own = by_url | {"LONGLINE_REDIS_URL": f"redis://crawler:secret@127.0.0.1:{redis.port}/3"}
    redis.ask("ACL SETUSER", "crawler", "on", ">secret", "~longline:*", "resetchannels", "&longline:*", "+@all")
    for command in (["crawl", site.url()], ["worker", "process"]):
        done = longline(*command, **own)
        assert (done.returncode, site.log) == (1, [])
        assert done.stderr.splitlines()[-1].endswith(f"give its user `{ALLOWED}`")
    redis.ask("ACL SETUSER", "crawler", "reset", "on", ">secret", *ALLOWED.split())
    redis.ask("ACL LOG", "RESET")
    assert longline("crawl", site.url(), "--delay", 0, *QUICK, **own).returncode == 0
    assert (len(rows("export", **own)), redis.ask("ACL LOG")) == (len(targets), [])
