"""Fills a data folder, by SQL, with a large frontier and a large index of hashes. None of its hosts is ever asked.

Half of the hosts are in the batch that will be crawled, and wait until tomorrow. The rest, with the largest, are ready,
but belong to a batch that the crawl does not work on. To make `status` hard, some of the first have asked us to wait,
and a third of the rest have spent `max_pages_per_host`.
"""

import shutil
import sys
from pathlib import Path

from sqlalchemy import text

from longline import Crawler
from longline.content.fingerprints.minhash import BANDS

BATCH = "benchmark"
URLS, HOSTS, DOCUMENTS = 10_000_000, 200_000, 1_000_000

_STEPS = [
    """CREATE TEMP TABLE made AS
       SELECT n, name, left(md5(name), 16) AS digits, host_of(CAST(md5(name) AS uuid)) AS id,
              (SELECT id FROM batches b WHERE b.name = CASE WHEN n % 2 = 1 THEN :batch ELSE 'other' END) AS batch,
              now() + n % 2 * interval '1 day' AS ready_at
       FROM generate_series(0, :hosts - 1) n, concat('h', n, '.big.test') name""",
    """INSERT INTO hosts (id, name, domain_id, next_at, failures, failing_since, trouble)
       SELECT id, name, id, ready_at, coalesce(f.failures, 0), f.since, f.trouble
       FROM made LEFT JOIN (VALUES (9, now(), 'retry_after')) f (failures, since, trouble) ON n % 10 = 1 ORDER BY id""",
    """INSERT INTO lanes (host_id, batch_id, kind, ready_at, soon, rank, used)
       SELECT id, batch, 'page', ready_at, ready_at <= now(), 1, CASE WHEN n % 6 = 2 THEN :most ELSE 5 END FROM made""",
    """CREATE TEMP TABLE queued AS
       SELECT CAST(digits || left(md5(concat(n, '/', k)), 16) AS uuid) AS id, m.id AS host, batch,
              concat('http://', name, '/articles/2024/some-words-from-the-title-', k) AS url, 1 + k % 7 AS depth
       FROM made m, generate_series(1, CASE WHEN n = 0 THEN :urls / 5 ELSE :urls * 4 / 5 / :hosts END) k ORDER BY 1""",
    "INSERT INTO urls SELECT id, url FROM queued",
    "INSERT INTO members (url_id, batch_id, depth, state) SELECT id, batch, depth, 'queued' FROM queued",
    """INSERT INTO frontier (url_id, host_id, rank, batch_id, depth, kind, merit)
       SELECT id, host, depth, batch, depth, 'page', '{1,1,0,0,0,0}' FROM queued""",
    """CREATE TEMP TABLE stored AS
       SELECT CAST(digits || left(md5(concat('page ', n, '/', k)), 16) AS uuid) AS id, concat('http://', name, '/', k)
              AS url, sha256(CAST(concat(n, '/', k) AS bytea)) AS hash, gen_random_uuid() AS record
       FROM made, generate_series(1, :documents / :hosts) k ORDER BY 1""",
    """INSERT INTO pages
           (url_id, checked_at, version_at, status, attempts, state, content_hash, text_hash, sketch, links)
       SELECT id, now(), now(), 200, 1, 'stored', hash, hash, zeros, zeros
       FROM stored, decode(repeat('00', 700), 'hex') zeros""",
    "INSERT INTO bodies SELECT hash, record, now(), url, '' FROM stored ORDER BY hash",
    "INSERT INTO records SELECT unnest(ARRAY[record, gen_random_uuid()]), 0, 0, 0 FROM stored ORDER BY 1",
    """INSERT INTO bands SELECT hashtextextended(CAST(id AS text), k), id FROM stored, generate_series(0, :bands) k
       ORDER BY 1 ON CONFLICT DO NOTHING""",
]


def big_corpus(folder: Path) -> Path:
    """Made on the first call."""
    if (filled := folder / "data").exists():
        return filled
    shutil.rmtree(data := folder / "filling", ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o755)
    print("Filling the large database", file=sys.stderr)
    sizes = {"urls": URLS, "hosts": HOSTS, "documents": DOCUMENTS, "most": URLS // 5}
    with Crawler(data) as crawler:
        crawler.enqueue([], name=BATCH)
        crawler.enqueue([], name="other", max_pages_per_host=URLS // 5)
        with crawler._open().engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.execute(text("SET work_mem = '1GB'"))
            for step in _STEPS:
                connection.execute(text(step), sizes | {"batch": BATCH, "bands": BANDS})
            connection.execute(text("VACUUM ANALYZE"))
    return data.rename(filled)
