"""What a worker does with one range of a round."""

import logging
import socket

from msgspec import Struct

from longline.core.errors import LonglineError
from longline.core.timer import Every
from longline.pipeline.errand import Errand
from longline.query.damage import Damage
from longline.query.export.parquet import require_pyarrow
from longline.query.tables.destination import destination_at
from longline.query.tables.manifest import IdRange
from longline.query.tables.range_plan import RangeOrder
from longline.state.connections import Connections
from longline.state.db.engine import cause_of
from longline.state.db.shared_snapshot import Snapshot, is_held, reading_in

NOT_SHARED = "every worker must see the folder at the same path: share it, or publish to a bucket"

log = logging.getLogger(__name__)


class Round(Struct, frozen=True, kw_only=True):
    """What all of its errands have in common."""

    corpus: str
    address: str
    s3_endpoint: str | None
    snapshot: Snapshot
    skip_damaged: bool


class RangeReport(Struct, frozen=True):
    written: IdRange | None = None
    urls: int = 0  # that were outdated
    damaged: int = 0
    warnings: list[str] = []
    error: str | None = None


class RangeErrand(Errand[tuple[Round, RangeOrder], RangeReport]):
    task, order_type, report_type = "longline.publish", tuple[Round, RangeOrder], RangeReport


class _Abandoned(Exception):
    """The round has ended, so its files would only be leftovers."""


def carry_out(servers: Connections, token: str) -> None:
    errand = RangeErrand(servers.redis, servers.prefix, token)
    if (order := errand.order()) is None:
        return
    try:
        errand.put_report(_write_range(servers, errand, *order))
    except _Abandoned:
        errand.discard()
    except Exception as error:  # the command that waits must hear of it
        log.warning("cannot publish", exc_info=True)
        errand.put_report(RangeReport(error=f"the worker on {socket.gethostname()} says: {cause_of(error)}"))


def _write_range(servers: Connections, errand: RangeErrand, round_: Round, order: RangeOrder) -> RangeReport:
    settings, each_second, warnings = servers.settings.refresh(), Every(1), list[str]()

    def alive() -> None:
        if each_second():
            errand.mark_working(settings.lease_seconds)
        with servers.engine.connect() as present:
            if not is_held(present, round_.snapshot):
                raise _Abandoned

    alive()
    if errand.count_delivery().hopeless:
        raise LonglineError("workers keep dying on the same pages")
    require_pyarrow()
    from longline.query.tables.part_files import PartFiles  # these load it
    from longline.query.tables.range_update import RangeUpdate

    destination = destination_at(round_.address, round_.s3_endpoint)
    advice = ", or add --skip-damaged to `longline publish`"
    damage = Damage(servers.engine, settings.storage, warnings.append if round_.skip_damaged else None, advice)
    with destination.explained(), reading_in(servers.engine, round_.snapshot) as connection:
        if destination.owner() != round_.corpus:
            raise LonglineError(f"{destination.address} is not there: {NOT_SHARED}")
        update = RangeUpdate(connection, order, PartFiles(destination, alive), settings.storage, damage, alive)
        return RangeReport(update.carry_out(), len(order.outdated), damage.count, warnings)
