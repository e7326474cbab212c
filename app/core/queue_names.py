"""The names of the queues, and what their messages carry. Reading them does not load Celery."""

from typing import NotRequired, TypedDict

STAGES = ("fetch", "parse", "dedup", "store")
PROCESS_QUEUES = tuple(f"longline.{stage}" for stage in STAGES[1:])
PARSE_QUEUE = PROCESS_QUEUES[0]
PERIODIC_QUEUE = "longline.chores"
RENDER_QUEUE = "longline.render"
HOST_QUEUE_PREFIX = "longline.host."
PINNED_QUEUE_PREFIX = "longline.pinned."
SMALL_PAGES = 24  # a visit of no more may share its chain with others


class Ticket(TypedDict):
    """What each task of a chain receives and returns, and what Flower shows of it."""

    batch: NotRequired[str]
    host: str
    pages: int
    visit: str
    hosts: NotRequired[int]  # if visits to other hosts have joined it, and their pages with them
    stored: NotRequired[int]  # pages that are documents now, or still
    failed: NotRequired[int]  # requests, whether or not they will be tried again
    reason: NotRequired[str]  # the commonest for those, or the trouble of its host
    seconds_a_page: NotRequired[float]  # that the host took to answer


def shared_queue_of(worker: str) -> str:
    return f"longline.fetch.{worker}"
