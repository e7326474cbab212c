"""How long each page of the console and each list of the API takes, on the database of `large`.

    python benchmarks/console.py FOLDER

FOLDER keeps that database, as `throughput.py large --keep` does. The run works on a copy, to which it adds a small
real crawl, as the million pages of `large` have no text. Each time is also given against the same request to a corpus
that has only the small crawl.
"""

import argparse
import shutil
import socket
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import requests
from big_corpus import BATCH, big_corpus

from longline import Crawler
from longline.testweb import TestWeb
from longline.testweb.generated import generate

_ROUNDS = 7
_LISTS = [
    *(f"/documents?{query}" for query in ("", "batch=small", "batch=other", "host=h0.big.test", "language=xx")),
    *(f"/urls?{query}" for query in ("", "batch=small", "batch=other", f"batch={BATCH}&state=queued")),
    *(f"/urls?{query}" for query in ("state=failed,gone", "state=skipped", "reason=robots", "host=h0.big.test")),
    *("/batches", "/batches/small", "/batches/other", f"/batches/{BATCH}"),
    *("/hosts", "/hosts?q=none", "/hosts?batch=small", "/hosts/h0.big.test", "/search?q=harbour"),
]
_API = [*_LISTS, "/status", "/changes", "/changes?batch=small", "/changes?batch=other", "/rules"]
_API += ["/document?url={url}", "/history?url={url}", "/why?url={url}"]
_CONSOLE = [*_LISTS, "/", "/new", "/failures", "/downloads", "/delete?batch=small", "/delete?batch=other"]
_CONSOLE += ["/document?url={url}", "/document/blocks?url={url}&drop=nav"]
PLACES = [*(f"/api/v1{place}" for place in _API), *_CONSOLE]


def timings(data: Path) -> dict[str, list[float]]:
    """By place, the seconds of each round."""
    with TestWeb() as web, Crawler(data, delay=0) as crawler, requests.Session() as session:
        url = generate(web, 1, 300)[0].url()
        crawler.enqueue(url, name="small").wait()
        for name in {"other", BATCH} - {batch.name for batch in crawler.batches()}:
            crawler.enqueue([], name=name)
        crawler.search("harbour")
        session.trust_env, session.headers["Authorization"] = False, f"Bearer {crawler.add_token('bench', role='read')}"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        command = [sys.executable, "-m", "longline", "serve", "--data", str(data), "--port", str(port)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            try:
                return _timed(session, f"http://127.0.0.1:{port}", url)
            finally:
                server.terminate()


def _timed(session: requests.Session, base: str, url: str) -> dict[str, list[float]]:
    for _ in range(300):
        with suppress(requests.ConnectionError):
            session.get(f"{base}/healthz")
            break
        time.sleep(0.1)
    seconds: dict[str, list[float]] = {place: [] for place in PLACES}
    for _ in range(_ROUNDS):
        for place in PLACES:
            time.sleep(0.5 * (place in ("/", "/failures", "/api/v1/status") or place.startswith("/batches/")))  # cached
            began = time.monotonic()
            session.get(base + place.format(url=url)).raise_for_status()
            seconds[place].append(time.monotonic() - began)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    large, small = folder / "console-large", folder / "console-small"
    try:
        shutil.copytree(big_corpus(folder), large)
        on_large, on_small = timings(large), timings(small)
    finally:
        for copy in (large, small):
            shutil.rmtree(copy, ignore_errors=True)
    print(f"{'median':>7} {'slowest':>8} {'x small':>8}")
    for place, seconds in sorted(on_large.items(), key=lambda item: statistics.median(item[1])):
        median = statistics.median(seconds)
        print(f"{median:7.3f} {max(seconds):8.3f} {median / statistics.median(on_small[place]):8.1f}  {place}")


if __name__ == "__main__":
    main()
