"""Promotes an asynchronous standby that really lags, and looks at what is lost and what mends."""

import json
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager

from host_cluster import HostCluster
from namespaces import require
from replicated_servers import sql

from longline.testweb import Reply, html
from longline.testweb.generated import article

LAG = 15  # seconds, at least
_LATE_WORD = "latecomer"


def _hold_standby_back(cluster: HostCluster) -> None:
    postgres = cluster.postgres
    postgres.replicate(synchronously=False)
    so_far = cluster.stored()
    require(lambda: cluster.stored(on=postgres.standby) >= so_far, "the standby has caught up")
    postgres.standby.cut_off()


def _promote_it(cluster: HostCluster, began: float) -> None:
    """At once, while the workers still hold leases of which it has never heard."""
    postgres = cluster.postgres
    time.sleep(max(0.0, began + LAG - time.monotonic()))
    committed = cluster.stored()
    postgres.primary.cut_off()
    postgres.signal_primary(signal.SIGKILL)
    postgres.standby.let_back()
    kept = cluster.stored(on=postgres.standby)
    postgres.promote()
    print(f"  the standby lagged by {time.monotonic() - began:.0f} s, and lacked {committed - kept:,} pages")
    cluster.expect(kept < committed, "the standby did not lag")


def _batch_id(cluster: HostCluster, name: str) -> int | None:
    rows = sql(cluster.postgres.primary, f"SELECT id FROM longline.batches WHERE name = '{name}'")
    return rows[0][0] if rows else None


def _seed_late_site(cluster: HostCluster) -> None:
    cluster.longline("seed", cluster.late.site.url("/p0"), "--name", "late")


def _hits(cluster: HostCluster) -> int:
    """The pages of the late site that a search finds."""
    return len(cluster.rows("search", _LATE_WORD, "--json"))


def _is_refused(cluster: HostCluster, cursor: str) -> bool:
    return "start again from cursor 0" in cluster.longline("export", "--since", cursor, check=False).stderr


@contextmanager
def lose_commits(cluster: HostCluster) -> Iterator[None]:
    """The lost seconds have a seed, a merge of objects, events, a reading of the feed and a search."""
    events: list[dict[str, str]] = []
    cluster.hooks.fallback(lambda request: events.append(json.loads(request.body)) or Reply())
    cluster.longline("seed", *cluster.seeds, "--name", "sites", "--on-change", cluster.hooks.url())
    safe = cluster.rows("export", "--since", 0, "--fields", "url")[-1]["cursor"]
    _hold_standby_back(cluster)
    began, pages = time.monotonic(), cluster.late.pages
    for number in range(pages):
        links = [f"/p{other}" for other in range(pages)]
        cluster.late.site.route(f"/p{number}", html(f"{_LATE_WORD} {number}", article(f"late {number}", 300), links))
    _seed_late_site(cluster)
    merged, batch = cluster.report("expire")["merged"], _batch_id(cluster, "late")
    require(lambda: _hits(cluster) == pages, "a search finds the late site")
    lost = cluster.rows("export", "--since", safe, "--fields", "url")[-1]["cursor"]
    told = events[-1]["cursor"]
    _promote_it(cluster, began)
    yield

    verified = cluster.report("verify")
    print(f"  {merged} objects were merged; verify: {verified['unknown']} unknown, damage {verified['damage']}")
    cluster.expect(merged and verified["clean"], "the lost merge has left damage, or there was none")
    cluster.expect(not _is_refused(cluster, safe), "a cursor from before the lost commits is refused")
    cluster.expect(_is_refused(cluster, lost), "a cursor from the lost commits is taken")
    cluster.expect(_is_refused(cluster, told), "the cursor of a lost event is taken")
    cluster.expect(events[-1]["cursor"] != told, "no more events came")
    cluster.expect(_hits(cluster) == 0, "a search finds pages that were lost")
    cluster.expect(_batch_id(cluster, "late") is None, "the late seed was not lost")
    _seed_late_site(cluster)
    print(f"  the late batch was lost with its id, {batch}; seeded again, it has the id {_batch_id(cluster, 'late')}")
    require(lambda: _hits(cluster) == pages, "a search finds the late site again")
    cluster.postgres.make_standby()


@contextmanager
def lose_a_purge(cluster: HostCluster) -> Iterator[None]:
    """A purge deletes its old object at once, so this is the one loss that needs `verify --requeue`."""
    url = cluster.seeds[0].replace("/p0", "/p1")
    _hold_standby_back(cluster)
    began = time.monotonic()
    cluster.longline("purge", url)
    _promote_it(cluster, began)
    yield

    cluster.postgres.make_standby()
    found = cluster.report("verify", "--requeue")
    print(f"  verify found {found['damage']}, and queued {found['requeued']:,} pages")
    cluster.expect(found["damage"] and not found["troubles"], f"verify did not mend the purge: {found['troubles']}")
    require(lambda: cluster.report("verify")["waiting"] == 0, "the damaged pages are fetched again", 600)
    cluster.longline("purge", url)
    cluster.purged.append(url)
