"""Recrawls many sites through seeded outages and real changes, and counts lost copies, missed changes and requests.

    python benchmarks/outages.py [--hosts 60] [--rounds 12] [--pages 40] [--seed 1]

In each round a site may break down, with any request, recover, or change. Then all its pages are recrawled, or only
one or two, as adaptive recrawls do. The waits for probes and for a 404's confirmation are skipped in the database.
The exit status is 1 if a good copy was lost or a change was missed.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from longline import Batch, Crawler
from longline.testweb import Reply, TestWeb
from longline.testweb.outages import OUTAGES, ChangingSite, Page, redirect
from longline.testweb.prose import article, headline

_SKIP_WAITS = """
    UPDATE walls SET probe_at = now(), evidence = jsonb_set(CAST(evidence AS jsonb), '{probe_at}', to_jsonb(now()))
    WHERE probe_at IS NOT NULL;
    UPDATE hosts SET walled_until = NULL, next_at = NULL, failures = 0;
    UPDATE frontier SET due_at = now();
    UPDATE lanes SET ready_at = now(), soon = true WHERE ready_at IS NOT NULL
"""


def _edit(site: ChangingSite, target: str, seed: float) -> None:
    site.pages[target].text += f"\n\n{article(seed, 30)}"


def _rewrite(site: ChangingSite, target: str, seed: float) -> None:
    site.pages[target] = Page(headline(seed), article(seed, 150))


def _shorten(site: ChangingSite, target: str, seed: float) -> None:
    site.pages[target].text = article(seed, 15)


def _remove(status: int) -> Callable[[ChangingSite, str, float], None]:
    def remove(site: ChangingSite, target: str, _seed: float) -> None:
        del site.pages[target]
        site.replies[target] = Reply(b"", status)

    return remove


def _move(site: ChangingSite, target: str, seed: float) -> None:
    new = f"/moved/{int(seed * 1e9):x}"
    site.pages[new], site.replies[target] = site.pages.pop(target), redirect(new, 301)


def _hide(site: ChangingSite, target: str, _seed: float) -> None:
    site.pages[target].head = '<meta name="robots" content="noindex">'


def _redesign(site: ChangingSite, _target: str, seed: float) -> None:
    site.design = f"design-{seed}"


CHANGES = {
    "edit": _edit, "rewrite": _rewrite, "shorten": _shorten, "404": _remove(404), "410": _remove(410), "move": _move,
    "noindex": _hide, "redesign": _redesign,
}  # fmt: skip


@dataclass
class Tally:
    events: Counter[str] = field(default_factory=Counter)
    lost: list[str] = field(default_factory=list)
    missed: list[str] = field(default_factory=list)
    due: Counter[str] = field(default_factory=Counter)  # pages, by what befell their site
    requests: Counter[str] = field(default_factory=Counter)


def skip_waits(crawler: Crawler, batch: Batch) -> None:
    with crawler._open().engine.begin() as connection:
        connection.exec_driver_sql(_SKIP_WAITS)
    batch.wait()


def simulate(crawler: Crawler, sites: list[ChangingSite], rounds: int, chance: random.Random) -> Tally:
    tally, down = Tally(), dict[ChangingSite, str]()
    batch = crawler.enqueue([own.site.url() for own in sites], scope="host", recrawl="never")
    batch.wait()
    for left in reversed(range(rounds)):
        before = _texts(batch)
        plans = {own: _next_day(own, down, chance, tally, is_last=left == 0) for own in sites}
        sent = {own: len(own.site.log) for own in sites}
        crawler.recrawl(own.site.url(target) for own, (_, due) in plans.items() for target in due)
        batch.wait()
        skip_waits(crawler, batch)
        after = _texts(batch)
        for own, (day, due) in plans.items():
            tally.due[day] += len(due)
            tally.requests[day] += sum(entry.target != "/robots.txt" for entry in own.site.log[sent[own] :])
            mine = {url for url in before.keys() | after.keys() if url.startswith(own.site.url())}
            if own in down:
                tally.lost += [f"{down[own]}: {url}" for url in mine if before.get(url) != after.get(url)]
            else:
                tally.missed += [f"{day}: {crawler.why(own.site.url(target))}" for target in _outdated(own, due, after)]
    return tally


def _next_day(
    site: ChangingSite, down: dict[ChangingSite, str], chance: random.Random, tally: Tally, is_last: bool
) -> tuple[str, list[str]]:
    """What befalls the site, and which of its pages are due. A page that changes is always among them."""
    live = [target for target, page in site.pages.items() if not page.head]
    whole = chance.random() < 0.5
    due = live if whole else chance.sample(live, chance.randint(1, 2))
    scope = "all pages due" if whole else "one or two due"
    if site in down and (is_last or chance.random() < 0.6):
        site.recover()
        del down[site]
        return f"recovery, {scope}", due
    if site not in down and not is_last and chance.random() < 0.3:
        down[site] = chance.choice(list(OUTAGES))
        site.break_down(OUTAGES[down[site]], after=chance.randrange(len(due)) if chance.random() < 0.5 else 0)
        tally.events["outages"] += 1
    if site in down:
        return f"outage, {scope}", due
    if chance.random() < 0.3:
        return f"no change, {scope}", due
    leaves = [target for target in due if target != "/"]
    for target in chance.sample(leaves, min(len(leaves), 3)):
        CHANGES[chance.choice(list(CHANGES))](site, target, chance.random())
        tally.events["changes"] += 1
    return f"real changes, {scope}", due


def _texts(batch: Batch) -> dict[str, str]:
    return {document.url: document.text for document in batch.documents()}


def _outdated(site: ChangingSite, due: list[str], stored: dict[str, str]) -> list[str]:
    targets = [dict(site.replies[own].headers).get("Location", own) if own in site.replies else own for own in due]
    wanted = {own: page.text if (page := site.pages.get(own)) and not page.head else None for own in {*due, *targets}}
    found = {own: stored.get(site.site.url(own)) for own in wanted}
    return [own for own, text in wanted.items() if (text not in (found[own] or "") if text else found[own])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in (("hosts", 60), ("rounds", 12), ("pages", 40), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with TestWeb() as web, tempfile.TemporaryDirectory() as data, Crawler(data, delay=0, sitemaps=False) as crawler:
        addresses = (f"127.2.{number // 250}.{number % 250 + 1}" for number in range(options.hosts))
        sites = [ChangingSite(web.site(address=address), options.pages) for address in addresses]
        tally = simulate(crawler, sites, options.rounds, random.Random(options.seed))
    print(f"{tally.events['outages']} outages: {len(tally.lost)} documents lost, changed or wrongly added")
    print(f"{tally.events['changes']} real changes: {len(tally.missed)} pages out of date")
    print(f"\n{'':34}{'pages due':>10}{'requests':>10}{'ratio':>7}")
    for day in sorted(tally.due):
        print(f"{day:34}{tally.due[day]:10}{tally.requests[day]:10}{tally.requests[day] / tally.due[day]:7.2f}")
    print(
        f"{'all':34}{tally.due.total():10}{tally.requests.total():10}{tally.requests.total() / tally.due.total():7.2f}"
    )
    print(*tally.lost[:20], *tally.missed[:20], sep="\n")
    sys.exit(bool(tally.lost or tally.missed))


if __name__ == "__main__":
    main()
