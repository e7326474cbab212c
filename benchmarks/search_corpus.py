"""Made-up documents for search.py, written straight into a corpus. They are the same as those of the first release.

Words follow Zipf's law, and a third of them follow from the word before, so that there are common phrases too.
"""

import hashlib
import itertools
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Engine, text

from longline.core.urls.keys import url_id
from longline.state.db.engine import as_json
from longline.state.warc.folder_writer import WarcWriter
from longline.state.warc.record_format import new_id, text_record

VOCABULARY = 500_000
HOSTS = 500
CHINESE_SHARE = 0.05

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_SPELLINGS = (map("".join, itertools.product(_SYLLABLES, repeat=length)) for length in range(1, 5))
WORDS = np.array(list(itertools.islice(itertools.chain(*_SPELLINGS), VOCABULARY)), object)
CHARACTERS = np.array([chr(0x4E00 + number) for number in range(5000)], object)

_ADD_BATCHES = text("""
    INSERT INTO batches (name, scope, include, exclude, priority)
    SELECT name, 'host', '{}', '{}', 0 FROM unnest(ARRAY['large', 'middle', 'small']) AS name
""")
_ADD = text("""
    WITH given AS (
        SELECT * FROM json_to_recordset(:pages)
        AS p(id uuid, url text, title text, language text, record uuid, hash bytea, batch int, rank real)
    ),
    named AS (INSERT INTO urls SELECT id, url FROM given),
    joined AS (
        INSERT INTO members (url_id, batch_id, depth, reached, state) SELECT id, batch, 1, true, 'stored' FROM given
    ),
    held AS (INSERT INTO bodies SELECT hash, record, now(), url, '' FROM given),
    ranked AS (INSERT INTO ranks SELECT id, rank FROM given),
    kept AS (
        INSERT INTO versions (
            url_id, fetched_at, record, text_record, status, seconds, url, content_hash, title, language, notes)
        SELECT id, now(), record, record, 200, 0, url, hash, title, language, '{}' FROM given
    )
    INSERT INTO pages (url_id, checked_at, version_at, attempts, state) SELECT id, now(), now(), 1, 'stored' FROM given
""")
_RANKED = text("UPDATE corpus SET ranked_at = now(), ranked_pages = (SELECT count(*) FROM ranks)")


class Zipf:
    def __init__(self, size: int, rng: np.random.Generator) -> None:
        weights = 1 / np.arange(1, size + 1)
        self._shares = np.cumsum(weights) / weights.sum()
        self._rng = rng
        self._followers = self.draw(size * 8).reshape(size, 8)
        self._followers[1, 0] = 0  # as "of the"

    def draw(self, count: int) -> NDArray[np.int64]:
        return np.searchsorted(self._shares[:-1], self._rng.random(count))

    def prose(self, count: int) -> NDArray[np.int64]:
        words = self.draw(count)
        places = np.arange(1, count, 3)
        words[places] = self._followers[words[places - 1], self._rng.geometric(0.4, len(places)).clip(1, 8) - 1]
        return words


class Corpus:
    def __init__(self, engine: Engine, folder: Path, size: int, mean_words: int) -> None:
        self.words = self.text_bytes = 0
        self.sentence = ""
        self._engine, self._folder, self._size, self._mean_words = engine, folder, size, mean_words
        self._rng = np.random.default_rng(1)
        self._english, self._chinese = Zipf(len(WORDS), self._rng), Zipf(len(CHARACTERS), self._rng)
        self._hosts = Zipf(HOSTS, self._rng)
        self._numbers = itertools.count()
        self._writer = WarcWriter(engine)

    def add(self, count: int) -> None:
        pages, records = [], []
        for host in self._hosts.draw(count):
            url = f"https://host{host}.test/{next(self._numbers)}"
            length = max(int(self._rng.lognormal(np.log(self._mean_words) - 0.4, 0.9)), 20)
            chinese = self._rng.random() < CHINESE_SHARE
            words = CHARACTERS[self._chinese.prose(length + 7)] if chinese else WORDS[self._english.prose(length + 7)]
            space, stop = ("", "。") if chinese else (" ", ". ")
            sentences = [space.join(words[start : start + 18]).capitalize() for start in range(7, len(words), 18)]
            body = stop.join(sentences)
            self.sentence = self.sentence if chinese else sentences[0]
            self.words, self.text_bytes = self.words + length, self.text_bytes + len(body.encode())
            records.append(text_record(url, datetime.now(UTC), new_id(), body))
            page = {"id": url_id(url), "url": url, "title": space.join(words[:7]), "record": records[-1].id}
            page |= {"language": "zh" if chinese else "en", "hash": "\\x" + hashlib.sha256(url.encode()).hexdigest()}
            batch = 3 if host > 400 else 2 if host > 200 else 1
            pages.append(page | {"batch": batch, "rank": (0.15 + self._rng.pareto(2)) / self._size})
        with self._engine.begin() as connection:
            self._writer.append(connection, self._folder, records, 10**9)
            connection.execute(_ADD, {"pages": as_json(pages)})
            connection.execute(_RANKED)
