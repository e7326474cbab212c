"""What is said of crawls in states that a test cannot hold a real one in."""

import math
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from longline.cli.status_view import live_lines
from longline.core.settings.controls import Controls, HostRule
from longline.core.settings.model import Settings
from longline.query.progress import Progress
from longline.query.status.diagnosis import diagnose
from longline.query.status.findings import CODES, state_of
from longline.query.status.host_activity import HOST_STATES, Hosts
from longline.query.status.metrics import metrics_of
from longline.query.status.record import as_record
from longline.query.status.sample import Cluster, Crawl, Outage, Sample, StageLoad
from longline.query.walls import Walls
from longline.state.throughput import OUTCOMES, Rates, Throughput
from longline.state.worker_registry import FetchWorker

NOW = datetime(2026, 3, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
STAGES = ("fetch", "parse", "dedup", "store", "chores")
COUNTS = dict.fromkeys(("in_flight", "stored", "duplicate", "redirected", "skipped", "failed", "gone"), 0)

LATER_STAGES = (*STAGES[1:], "render")


def hosts(*, gap_seconds=1.0, next_at=None, pins=None, **states):
    found = Hosts(states=dict.fromkeys(HOST_STATES, 0) | states, usual_gap=gap_seconds, next_at=next_at or {})
    ceiling = found.active / gap_seconds if gap_seconds else math.inf
    return replace(found, ceiling=ceiling, pins=pins or {None: found.active})


def sample(*, rate=300.0, queued=9000, reasons=None, settings=None, rules=None, cluster=None, **changes):
    """By default a broad crawl that nothing holds back."""
    totals = dict.fromkeys((*OUTCOMES, "requests", "bytes"), 0)
    crawl = Crawl(
        at=NOW,
        settings=Settings(**settings or {}),
        controls=Controls(rules or {}),
        progress=Progress(queued=queued, reasons=reasons or {}, **COUNTS),
        estimated=False,
        batches=[],
        walls=Walls([], {}, 0),
        throughput=Throughput(totals, Rates(rate, rate, rate * 50_000), 30, NOW, 0.2),
        loads=[StageLoad("fetching", None, 300, 1500)],
        hosts=hosts(fetching=300, ready=5000),
        next_recrawl_at=None,
    )
    usual = Cluster(
        dispatching=True,
        fetchers=[FetchWorker("a", 500)],
        workers=dict.fromkeys(STAGES, 1),
        waiting=dict.fromkeys(LATER_STAGES, 0),
        trouble=None,
        cannot_store=False,
    )
    return Sample(replace(crawl, **changes), replace(usual, **cluster or {}), [])


def backed_up(stage):
    waiting = dict.fromkeys(LATER_STAGES, 1) | {stage: 30}
    return sample(loads=[StageLoad("fetched", None, 40, 2900)], cluster={"waiting": waiting})


def idle(**changes):
    return sample(**{"rate": 0, "loads": [], "hosts": hosts(), "queued": 0} | changes)


PINNED = hosts(fetching=300, ready=5000, pins={None: 5296, "eu": 4})
SPENT = [{"name": "news", "progress": {"reasons": {"skipped": {"budget": 1200}}}}]
CASES = [
    (sample(), "running: running", "Nothing is holding"),
    (sample(hosts=PINNED), "running: running", ""),
    (sample(settings={"max_pages_per_second": 5000}), "running: running", ""),
    (sample(cluster={"dispatching": False}), "stalled: no_dispatcher", "worker dispatch"),
    (sample(cluster={"workers": dict.fromkeys(STAGES, 1) | {"store": 0}}), "stalled: no_process_worker", "for store:"),
    (sample(cluster={"fetchers": [FetchWorker("a", 9, queue="eu")]}), "stalled: no_fetch_worker", "not pinned"),
    (sample(hosts=PINNED, settings={"queue_fallback": False}), "stalled: no_queue_worker", "4 hosts are pinned to eu"),
    (
        sample(cluster={"trouble": "cannot store pages, and trying again: disk full", "cannot_store": True}),
        "stalled: storage",
        "disk full",
    ),
    (sample(cluster={"trouble": "a visit to a.test failed"}), "slow: worker_trouble", "a.test"),
    (backed_up("parse"), "slow: behind", "Parse is behind: 2,900"),
    (backed_up("store"), "slow: behind", "Store is behind"),
    (backed_up("render"), "slow: behind", "Raise render_processes"),
    (sample(loads=[StageLoad("fetching", None, 500, 900)]), "slow: fetch_workers_full", "500 visits"),
    (sample(loads=[StageLoad("fetching", None, 300, 2950)]), "slow: max_in_flight", "2,950 pages"),
    (sample(settings={"max_pages_per_second": 310}), "slow: max_pages_per_second", "310 a second"),
    (sample(settings={"max_bytes_per_second": 16_000_000}), "slow: max_bytes_per_second", "16 MB"),
    (sample(settings={"max_fetches": 4}), "slow: max_fetches", "4 requests"),
    (sample(rate=1.4, hosts=hosts(gap_seconds=2, fetching=2, gap=1)), "slow: gap", "is 2 s, which allows at most 1.5"),
    (sample(rate=8, hosts=hosts(gap_seconds=0, fetching=2)), "slow: few_hosts", "2 hosts have work"),
    (sample(rate=8, hosts=hosts(gap_seconds=0.1, fetching=2)), "slow: few_hosts", "200 ms on average"),
    (idle(hosts=hosts(ready=2, next_at={"ready": NOW - HOUR})), "stalled: not_dispatched", "own batch"),
    (idle(hosts=hosts(parked=2, next_at={"parked": NOW + HOUR})), "waiting: nothing_due parked", "(in 1 h)"),
    (idle(hosts=hosts(backing_off=1, next_at={"backing_off": NOW})), "waiting: nothing_due backing_off", "1 host is"),
    (idle(hosts=hosts(paused=1), rules={"a.test": HostRule(paused=True)}), "paused: paused paused_hosts", "a.test"),
    (sample(lost_leases_end=NOW + HOUR), "waiting: failover", "new primary"),
    (sample(lost_leases_end=NOW - HOUR), "running: running", ""),
    (idle(next_recrawl_at=NOW - HOUR), "waiting: recrawls_due", "longline beat"),
    (idle(next_recrawl_at=NOW + 48 * HOUR), "done: done", "(in 2 days)"),
    (idle(batches=SPENT, rules={"*.b.test": HostRule(blocked=True)}), "done: done blocked limits", "1,200 URLs"),
    (Sample(None, None, [Outage("Redis", "Redis is away")]), "stalled: no_redis", "Redis is away."),
]


@pytest.mark.parametrize(("taken", "verdict", "words"), CASES, ids=[case[1] for case in CASES])
def test_each_cause_is_named_in_every_form(taken, verdict, words):
    findings = diagnose(taken)
    assert f"{state_of(findings)}: {' '.join(finding.code for finding in findings)}" == verdict
    assert words in "\n".join(live_lines("corpus", taken))
    assert as_record("corpus", taken).keys() == as_record("corpus", sample()).keys()
    (shown,) = (own for own in text_string_to_metric_families(metrics_of(taken).decode()) if "finding" in own.name)
    assert {row.labels["code"] for row in shown.samples if row.value} == {finding.code for finding in findings}


def test_odd_reasons_share_one_label():
    shown = metrics_of(sample(reasons={"failed": {"http_404": 1, "http_777": 2, "http_778": 3}})).decode()
    assert 'longline_url_reasons{reason="other",state="failed"} 5.0' in shown
    assert "777" not in shown


def test_the_manual_has_every_finding_and_metric():
    manual = (Path(__file__).parents[2] / "docs/watching.md").read_text()
    names = {row.name for own in text_string_to_metric_families(metrics_of(sample()).decode()) for row in own.samples}
    assert [name for name in (*CODES, *names) if f"`{name}`" not in manual] == []
