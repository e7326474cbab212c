"""The tasks that beat sends. Each looks in the database for what is due, so it may run late, twice or not at all.

They send no events: in Flower they would bury the visits.
"""

import logging

from longline.core.queue_names import PERIODIC_QUEUE
from longline.runtime.processes import Child
from longline.state.lull import Lull
from longline.tasks.application import app, servers

log = logging.getLogger(__name__)
_lull = Lull()


# Each imports its own code, which fetch workers and beat then need not load.
def _schedule() -> None:
    from longline.pipeline.frontier.recrawl_scheduler import tick

    tick(servers().engine, servers().settings(), None, _lull)


def _rank() -> None:
    """In a process of its own, as a worker would keep DuckDB's memory for good."""
    from longline.query.graph.pagerank import are_older

    if are_older(servers().engine, servers().settings().rank_every):
        Child(servers(), ["rank"], None).wait()


def _retain() -> None:
    from longline.runtime.removal.retention import apply_retention

    for trouble in apply_retention(servers().engine, servers().settings()).troubles:
        log.warning("%s", trouble)


def _refill() -> None:
    from longline.pipeline.frontier.seen_links import shared_filter
    from longline.state.incarnations import incarnation_of

    corpus = servers()
    with corpus.engine.connect() as connection:
        incarnation = incarnation_of(connection)
    shared_filter(corpus.redis, corpus.prefix, corpus.settings(), incarnation).rebuild_if_lost(corpus.engine)


schedule, rank, retain, refill = (
    app.task(
        work,
        name=f"longline.{work.__name__[1:]}",
        queue=PERIODIC_QUEUE,
        acks_late=False,
        shared=False,
        send_events=False,
    )
    for work in (_schedule, _rank, _retain, _refill)
)
