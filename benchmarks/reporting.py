"""The time and memory of `longline report` on a generated corpus, and on one a tenth of its size."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sqlalchemy import Engine, text

from longline.runtime.servers import Servers
from longline.state.settings.sources import local_layers

HOST_PAGES = 200
LINKS = 60
# One page in 50 is missing and one in 20 a copy. Each of the others links to pages of its own host.
_GENERATE = text(f"""
    INSERT INTO hosts (id, name, domain_id) SELECT h, 'h' || h || '.test', h FROM generate_series(:first, :last) h;
    CREATE TEMPORARY TABLE made ON COMMIT DROP AS
    SELECT CAST(lpad(to_hex(h), 16, '0') || lpad(to_hex(n), 16, '0') AS uuid) AS id, n,
           CAST(lpad(to_hex(h), 16, '0') || lpad('1', 16, '0') AS uuid) AS home,
           'http://h' || h || '.test/' || n AS url, now() - random() * random() * interval '9 days' AS at,
           CASE WHEN n % 50 = 0 THEN 'failed' WHEN n % 20 = 0 THEN 'duplicate' ELSE 'stored' END AS state,
           CASE WHEN n % 50 = 0 THEN 'http_404' WHEN n % 20 = 0 THEN 'exact_duplicate' END AS reason
    FROM generate_series(:first, :last) h, generate_series(1, {HOST_PAGES}) n;
    INSERT INTO urls SELECT id, url FROM made;
    INSERT INTO members (url_id, batch_id, depth, reached, state, reason)
    SELECT id, 1, ln(n), true, state, reason FROM made;
    INSERT INTO versions (url_id, fetched_at, record, status, seconds, size, url, notes, state)
    SELECT id, at, id, 200, exp(random() * 3 + random() * 3 - 4.5), 40000, url, '{{}}', state FROM made;
    INSERT INTO pages (url_id, checked_at, version_at, attempts, state, reason, original, links)
    SELECT id, at, at, 1, state, reason, CASE WHEN state = 'duplicate' THEN home END,
           CASE WHEN state <> 'failed' THEN links END
    FROM made JOIN (
        SELECT n, int4send({LINKS}) || string_agg(int8send(1 + (n + 3 * k) % {HOST_PAGES}), '') AS links
        FROM generate_series(1, {HOST_PAGES}) n, generate_series(1, {LINKS}) k GROUP BY n) lists USING (n)
""")


def generate(engine: Engine, first_host: int, last_host: int) -> None:
    with engine.begin() as connection:
        connection.execute(_GENERATE, {"first": first_host, "last": last_host})
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text("VACUUM ANALYZE"))


def measure(data: Path, output: Path) -> tuple[float, float]:
    """Seconds, and the command's peak memory in megabytes."""
    began = time.monotonic()
    with subprocess.Popen([sys.executable, "-m", "longline", "report", "--data", data, "-o", output]) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("the report failed")
    return time.monotonic() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="keep the last report here")
    arguments = parser.parse_args()
    hosts = max(arguments.pages // HOST_PAGES, 10)
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "data"), arguments.keep or Path(folder, "report.html")
        with Servers(local_layers().located(data, None, None, "the benchmark"), create=True) as servers:
            for first, last in ((1, hosts // 10), (hosts // 10 + 1, hosts)):
                generate(servers.engine, first, last)
                seconds, megabytes = measure(data, output)
                print(f"{last * HOST_PAGES:,} pages of {LINKS} links: {seconds:.1f} s, {megabytes:.0f} MB at the peak")


if __name__ == "__main__":
    main()
