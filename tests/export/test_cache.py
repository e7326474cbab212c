"""The cache of documents, apart from any corpus."""

import random
from concurrent.futures import ThreadPoolExecutor

from longline.query.document_cache import DocumentCache


def test_what_is_popular_outlasts_any_amount_that_is_read_once():
    cache = DocumentCache(100_000)
    cache.put("popular", b"p" * 1000)
    assert cache.get("popular")
    for number in range(1000):
        cache.put(number, b"x" * 1000)
    assert (bool(cache.get("popular")), bool(cache.get(0)), bool(cache.get(999))) == (True, False, True)


def test_an_outsized_entry_is_not_kept_and_a_smaller_bound_holds_at_once():
    cache = DocumentCache(100_000)
    cache.put("empty", b"")
    cache.put("huge", b"x" * 50_000)
    assert (cache.get("empty"), cache.get("huge")) == (b"", None)
    cache.resize(0)
    cache.put("empty", b"")
    assert (cache.size, cache.get("empty")) == (0, None)


def test_threads_get_their_own_values_within_the_bound():
    cache = DocumentCache(50_000)

    def read(seed):
        hits = 0
        for key in random.Random(seed).choices(range(60), k=3000):
            if (value := cache.get(key)) is None:
                cache.put(key, bytes([key]) * 100 * key)
            else:
                assert value == bytes([key]) * 100 * key
                hits += 1
            assert cache.size <= 50_000
        return hits

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(read, range(8)))
    for key in range(60):
        cache.discard(key)
    assert cache.size == 0
