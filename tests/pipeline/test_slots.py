import uuid
from concurrent.futures import ThreadPoolExecutor

import gevent
import gevent.event
import pytest

from longline.core.settings.model import Settings
from longline.core.visit import LeasedHost, Visit
from longline.pipeline.fetch import address_slots as module
from longline.pipeline.fetch.address_slots import AddressSlots
from longline.pipeline.fetch.pacer import FetchTools, Pacer
from longline.pipeline.fetch.shutdown import Stopping


@pytest.fixture
def redis(crawler):
    return crawler._open(create=True).redis


@pytest.fixture
def slots(redis):
    return AddressSlots(redis, f"test:{uuid.uuid4().hex}:")


def test_only_the_first_of_many_slots_is_spare_and_a_full_address_gives_none(slots):
    taken = [slots.take("a", 4, 30, 0) for _ in range(5)]
    assert [slot and slot.spare for slot in taken] == [True, False, False, False, None]
    assert not slots.take("b", 3, 30, 0).spare
    slots.give_back(*taken[:2])
    assert [bool(slots.take("a", 4, 30, 0)) for _ in range(3)] == [True, True, False]


def test_greenlets_that_ask_together_each_get_their_own_answer(slots, monkeypatch):
    slots.take("full", 1, 30, 0)
    monkeypatch.setattr(module.time, "sleep", gevent.sleep)
    monkeypatch.setattr(module, "_SharedCall", lambda make=module._SharedCall: make(answered=gevent.event.Event()))
    asking = [gevent.spawn(slots.take, address, 1, 30, 0) for address in ("a", "full", "b")]
    assert [slot and slot.key.rpartition(":")[2] for slot in (one.get() for one in asking)] == ["a", None, "b"]


def test_a_visit_takes_a_new_slot_when_its_host_moves_to_another_address(slots):
    host = LeasedHost(1, "moving.test")
    tools = FetchTools(None, lambda: Settings(max_per_address=1), slots, Stopping(), None, None, lambda: False, None)
    pacer = Pacer(tools, Visit("token", 1, host, []), 0)
    for address in ("old", "new"):
        pacer._hold_slot(address, 30, "http://moving.test/")
    assert [bool(slots.take(address, 1, 30, 0)) for address in ("old", "new")] == [True, False]


def test_more_callers_than_connections_wait_for_one(redis):
    key = f"test:{uuid.uuid4().hex}"
    with ThreadPoolExecutor(150) as pool:
        assert list(pool.map(lambda _: redis.blpop([key], 0.5), range(150))) == [None] * 150
