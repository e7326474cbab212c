"""Reading ahead in the objects of a bucket."""

import random
from types import SimpleNamespace

import pytest
from cachetools import TTLCache

from longline.state.warc import read_ahead

BLOCK = 100


class Objects:
    def __init__(self):
        self.data, self.requests = random.Random(1).randbytes(10 * BLOCK), []

    def read(self, name, start, length):
        self.requests.append((start, length))
        return self.data[start : start + length]

    def requests_for(self, *starts, name="a"):
        self.requests = []
        for start in starts:
            assert read_ahead.read(self, name, start, 10) == self.data[start : start + 10]
        return self.requests


@pytest.fixture
def clock():
    return SimpleNamespace(now=0.0)


@pytest.fixture
def objects(monkeypatch, clock):
    real = read_ahead._blocks
    monkeypatch.setattr(read_ahead, "_blocks", TTLCache(real.maxsize, real.ttl, lambda: clock.now))
    monkeypatch.setattr(read_ahead, "_BLOCK_BYTES", BLOCK)
    return Objects()


def test_the_second_read_from_a_block_fetches_all_of_it(objects):
    assert objects.requests_for(110, 120, 130, 190, 210) == [(110, 10), (100, BLOCK), (210, 10)]


def test_a_record_that_spans_two_blocks_is_read_by_itself(objects):
    objects.requests_for(0, 10)
    assert objects.requests_for(95, 95) == [(95, 10), (95, 10)]


def test_a_block_expires_however_often_it_is_read(objects, clock):
    objects.requests_for(0, 10)
    for clock.now, requests in [(2, []), (4.9, []), (5.1, [(20, 10)])]:
        assert objects.requests_for(20) == requests


def test_only_the_object_that_is_forgotten_is_read_again(objects):
    for name in "ab":
        objects.requests_for(0, 10, name=name)
    read_ahead.forget("a")
    assert [objects.requests_for(20, name=name) for name in "ab"] == [[(20, 10)], []]
