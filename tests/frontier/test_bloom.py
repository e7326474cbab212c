"""The Bloom filter, on a real Redis and PostgreSQL."""

import random

import pytest
from redis import Redis, RedisError
from sqlalchemy import text

from longline.core.errors import UsageError
from longline.pipeline.frontier import bloom
from longline.pipeline.frontier.bloom import BloomFilter
from longline.runtime.private_servers.private import PrivateServers
from longline.state.db import schema
from longline.state.db.engine import as_array, open_engine


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with PrivateServers(tmp_path_factory.mktemp("bloom")) as servers:
        yield servers


@pytest.fixture
def redis(servers):
    with Redis.from_url(servers.redis_url) as redis:
        redis.flushall()
        yield redis
        redis.config_set("maxmemory", 0)


@pytest.fixture
def engine(servers):
    engine = open_engine(servers.database_url)
    schema.migrate(engine)
    with engine.begin() as connection:
        connection.execute(text("TRUNCATE members"))
    yield engine
    engine.dispose()


@pytest.fixture
def sharded(redis, monkeypatch):
    """Makes handles on one filter of eight shards."""
    monkeypatch.setattr(bloom, "_SHARD_BYTES", 7000)
    return lambda: BloomFilter(redis, "t:", 10_000, 1e-6)


def ids(count, seed):
    rng = random.Random(seed)
    hosts = [rng.randbytes(8).hex() for _ in range(5)]
    return [rng.choice(hosts) + rng.randbytes(8).hex() for _ in range(count)]


def join(engine, batch, url_ids, state="queued", reason=None):
    statement = text("""
        INSERT INTO members (url_id, batch_id, depth, state, reason)
        SELECT unnest(CAST(:ids AS uuid[])), :batch, 1, :state, :reason
    """)
    with engine.begin() as connection:
        connection.execute(statement, {"ids": as_array(url_ids), "batch": batch, "state": state, "reason": reason})


def shards(redis):
    return sorted(redis.keys("t:bloom:[0-9]*"))


def during_the_refill(seen, action):
    put = seen._put

    def interrupted(*members):
        put(*members)
        seen._put = put
        action()

    seen._put = interrupted


def test_urls_are_shared_between_processes_but_not_batches_or_corpora(redis, sharded):
    urls = ids(2000, 1)
    assert not any(sharded().contains(1, urls))
    sharded().add(1, urls[::2])
    assert len(shards(redis)) == 8
    assert sharded().contains(1, urls) == [True, False] * 1000
    assert not any(sharded().contains(2, urls))
    assert not any(BloomFilter(redis, "other:", 10_000, 1e-6).contains(1, urls))


@pytest.mark.parametrize("rate", [0.1, 0.01, 0.001, 1e-9])
def test_a_full_filter_keeps_its_error_rate(redis, rate):
    seen, urls = BloomFilter(redis, "t:", 20_000, rate), ids(20_000, 1)
    seen.add(1, urls)
    assert all(seen.contains(1, urls))
    expected = 50_000 * rate
    assert sum(seen.contains(1, ids(50_000, 2))) == pytest.approx(expected, abs=0.05 * expected + 4 * expected**0.5)


def test_the_bits_of_a_url_never_change(redis):
    """Processes of two releases may share a filter."""
    BloomFilter(redis, "t:", 1, 0.1).add(7, ["0123456789abcdef" * 2])
    assert redis.get("t:bloom:0:1:2x1:0").hex() == "01000000" + "00000000" + "00000001" + "40000000"


def test_a_check_and_an_addition_are_one_round_trip_each(redis, sharded):
    seen, urls = sharded(), ids(500, 1)
    seen.add(1, urls)
    seen.contains(1, urls)
    redis.config_resetstat()
    seen.add(2, urls)
    seen.contains(2, urls)
    seen.add(2, [])
    assert seen.contains(2, []) == []
    assert redis.info("commandstats")["cmdstat_evalsha"]["calls"] == 2


def test_past_its_capacity_it_says_no_and_warns_once(redis, engine, caplog):
    seen, urls = BloomFilter(redis, "t:", 1000, 1e-6), ids(3000, 1)
    seen.rebuild_if_lost(engine)
    for _ in range(3):
        seen.add(1, urls[:1000])
    assert all(seen.contains(1, urls[:1000]))
    assert not caplog.records
    seen.add(1, urls[1000:1001])
    assert not any(seen.contains(1, urls))
    assert ["raise bloom_capacity" in message for message in caplog.messages] == [True]
    assert not seen.rebuild_if_lost(engine)


def test_a_lost_shard_only_causes_misses_until_it_is_rebuilt(redis, engine, sharded):
    seen, urls = sharded(), ids(6000, 1)
    join(engine, 1, urls[:3000])
    join(engine, 2, urls[3000:])
    assert [seen.rebuild_if_lost(engine), seen.rebuild_if_lost(engine)] == [True, False]
    redis.delete(shards(redis)[3])
    assert 2400 < sum(seen.contains(1, urls[:3000])) < 2800
    seen.add(3, urls[:200])  # which brings the key back, but not what it held
    assert not any(seen.contains(1, urls[3000:]))
    assert seen.rebuild_if_lost(engine)
    assert seen.contains(1, urls) == [True] * 3000 + [False] * 3000
    assert seen.contains(2, urls) == [False] * 3000 + [True] * 3000


def test_refusals_that_a_better_link_may_lift_are_left_out(engine, sharded):
    kinds = [("skipped", reason) for reason in ("depth", "nofollow", "off_topic", "scope", None)] + [("stored", None)]
    urls = ids(len(kinds), 1)
    for url, kind in zip(urls, kinds, strict=True):
        join(engine, 1, [url], *kind)
    sharded().rebuild_if_lost(engine)
    assert sharded().contains(1, urls) == [False, False, False, True, True, True]


def test_additions_and_another_rebuilder_may_come_during_a_refill(engine, sharded):
    seen, old, new, answers = sharded(), ids(6000, 1), ids(500, 2), []
    join(engine, 1, old)

    def others():
        join(engine, 1, new)
        sharded().add(1, new)
        answers.append(sharded().rebuild_if_lost(engine))

    during_the_refill(seen, others)
    assert (seen.rebuild_if_lost(engine), answers) == (True, [False])
    assert all(seen.contains(1, old + new))


def test_a_filter_that_is_lost_during_its_refill_is_refilled_again(redis, engine, sharded):
    seen, urls = sharded(), ids(6000, 1)
    join(engine, 1, urls)
    during_the_refill(seen, lambda: (redis.flushall(), redis.script_flush()))
    assert [seen.rebuild_if_lost(engine) for _ in range(3)] == [True, True, False]
    assert all(seen.contains(1, urls))


def test_a_refill_that_breaks_off_is_done_again(engine, sharded):
    seen, urls = sharded(), ids(6000, 1)
    join(engine, 1, urls)
    during_the_refill(seen, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        seen.rebuild_if_lost(engine)
    assert sharded().rebuild_if_lost(engine)
    assert all(seen.contains(1, urls))


def test_filters_of_other_sizes_are_removed_and_nothing_else(redis, engine):
    old, new = (BloomFilter(redis, "[t]*:", capacity, 0.01) for capacity in (1000, 2000))
    neighbour, urls = BloomFilter(redis, "t:", 1000, 0.01), ids(10, 1)
    neighbour.add(1, urls)
    old.add(1, urls)
    redis.delete("[t]*:bloom:shards")
    assert new.rebuild_if_lost(engine)
    assert not any(old.contains(1, urls))
    old.add(1, urls)  # a worker that had not heard of the change yet
    assert not new.rebuild_if_lost(engine)
    assert not any(old.contains(1, urls))
    assert all(neighbour.contains(1, urls))


def test_a_filter_may_be_larger_than_a_redis_string(redis):
    huge = BloomFilter(redis, "t:", 300_000_000, 0.0001)
    huge.add(1, ids(1, 1))
    assert huge.contains(1, ids(1, 1) + ids(1, 2)) == [True, False]
    assert huge.size > 512 << 20
    assert redis.strlen(shards(redis)[0]) <= 32 << 20


def test_a_filter_that_would_crowd_out_the_messages_is_refused(redis, engine, caplog):
    redis.config_set("maxmemory", 40_000_000)
    seen = BloomFilter(redis, "t:", 10_000_000, 0.0001)
    seen.add(1, ids(10, 1))
    assert "lower bloom_capacity" in caplog.text
    with pytest.raises(RedisError, match="over half of Redis's memory"):
        seen.rebuild_if_lost(engine)
    assert redis.keys() == []


def test_without_redis_every_url_is_left_to_the_database(tmp_path, caplog):
    with PrivateServers(tmp_path) as servers:
        seen = BloomFilter(Redis.from_url(servers.redis_url), "t:", 100, 0.01)
        seen.add(1, ids(2, 1))
    seen.add(1, ids(2, 2))
    assert seen.contains(1, ids(2, 1)) == [False, False]
    assert len(caplog.records) == 2


def test_bad_input_is_named(redis):
    with pytest.raises(UsageError, match="bloom_capacity"):
        BloomFilter(redis, "t:", 10**30, 0.01)
    with pytest.raises(UsageError, match="bloom_error_rate"):
        BloomFilter(redis, "t:", 10, 0)
    with pytest.raises(ValueError, match="32 hex digits"):
        BloomFilter(redis, "t:", 10, 0.01).contains(1, ["http://a.test/"])
