"""How well fetches are spent among traps, beside a link farm, and on a topic: with the feature, and without."""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from longline import Crawler
from longline.testweb import TestWeb
from longline.testweb.hazards import farmed_web, topical_web, trapped_site

MOST_PAGES = 3000  # where nothing else would end the crawl


@contextmanager
def fresh(**settings: Any) -> Iterator[tuple[Crawler, TestWeb]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        TestWeb() as web,
        Crawler(Path(folder, "data"), delay=0, allow_networks=["127.0.0.0/8"], **settings) as crawler,
    ):
        yield crawler, web


def traps(on: bool) -> str:
    with fresh(detect_traps=on) as (crawler, web):
        trapped = trapped_site(web.site())
        ended = crawler.enqueue(trapped.site.url(), max_pages=None if on else MOST_PAGES).wait(120)
        ending = "was stopped" if not (on and ended) else "ended by itself"
        return f"{ending}, missed {len(trapped.missed())} of {len(trapped.real)} real pages, wasted {trapped.waste()}"


def farm(on: bool) -> str:
    with fresh(trust_budgets=on) as (crawler, web):
        made = farmed_web([web.site(latency=0.01) for _ in range(12)], [web.site() for _ in range(40)], 100, seeds=3)
        crawler.enqueue(made.seeds, scope="any", max_pages=MOST_PAGES).wait(300)
        good = sum(target.startswith("/p/") for site in made.good for target in site.targets())
        return (
            f"the farm got {made.farm_share():.1%} while good pages remained; {good} of {made.good_pages} good fetched"
        )


def topic(on: bool) -> str:
    with fresh() as (crawler, web):
        made = topical_web(web)
        crawler.enqueue(made.seeds, topic=made.topic if on else None, max_pages=500).wait(300)
        return f"{made.harvest(500):.1%} of the first 500 fetches were on the topic"


def main() -> None:
    trials = {trial.__name__: trial for trial in (traps, farm, topic)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=trials)
    only = parser.parse_args().only
    for name, trial in trials.items():
        for on in (True, False) if only in (None, name) else ():
            print(f"{name}, {'on ' if on else 'off'}: {trial(on)}", flush=True)


if __name__ == "__main__":
    main()
