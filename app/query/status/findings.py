"""What can be found about a crawl, and the phrases that findings share."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from longline.core.units import duration

# The gravest first. A crawl's state is that of its gravest finding.
STATES = ("stalled", "stopped", "paused", "slow", "running", "waiting", "done")
# Each finding's code, and the state that it puts the crawl in. Some only add to the picture.
CODES = {
    "no_postgresql": "stalled",
    "no_redis": "stalled",
    "storage": "stalled",
    "no_dispatcher": "stalled",
    "no_fetch_worker": "stalled",
    "no_process_worker": "stalled",
    "no_queue_worker": "stalled",
    "not_dispatched": "stalled",
    "no_workers": "stopped",
    "paused": "paused",
    "worker_trouble": "slow",
    "behind": "slow",
    "max_in_flight": "slow",
    "fetch_workers_full": "slow",
    "max_pages_per_second": "slow",
    "max_bytes_per_second": "slow",
    "max_fetches": "slow",
    "gap": "slow",
    "few_hosts": "slow",
    "running": "running",
    "failover": "waiting",
    "nothing_due": "waiting",
    "recrawls_due": "waiting",
    "done": "done",
    "crawl_delay": None,
    "backing_off": None,
    "parked": None,
    "wall": None,
    "login": None,
    "ignored": None,
    "paused_hosts": None,
    "blocked": None,
    "limits": None,
}
_NAMED = 3


@dataclass(frozen=True)
class Finding:
    code: str
    text: str


def state_of(findings: Sequence[Finding]) -> str:
    found = {CODES[finding.code] for finding in findings}
    return next(state for state in STATES if state in found)


def some(count: int, one: str, many: str, *, about: bool = False) -> str:
    """Such as "1 host has" and "3 hosts have"."""
    return f"{'About ' * about}{count:,} {one if count == 1 else many}"


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + rest


def when(moment: datetime, now: datetime) -> str:
    seconds = (moment - now).total_seconds()
    span = duration(max(1, round(abs(seconds))))
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z} ({f'in {span}' if seconds >= 0 else f'{span} ago'})"


def pace(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
