"""Finds, as a visit begins, the URLs that it need not request: those in a trap, and a mirror's copies."""

from sqlalchemy import Engine

from longline.core.fetch_results import NotRequested
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.visit import Visit, VisitUrl
from longline.pipeline.policies.mirror_detection import urls_on_original
from longline.pipeline.policies.traps.gate import TrapGate
from longline.pipeline.policies.traps.yields import read_yields
from longline.pipeline.policies.walls.verdicts import PROBE_PAGES
from longline.state import host_yields, pages


def screen(engine: Engine, visit: Visit, settings: Settings) -> tuple[list[VisitUrl], dict[str, NotRequested]]:
    """The targets to deal with now, and the refusals of some of them. The rest stay queued."""
    taken, refused = visit.targets, {}
    if settings.detect_mirrors and (originals := urls_on_original(visit)):
        with engine.connect() as connection:
            stored = pages.originals_of(connection, list(map(url_id, originals.values())))
        for target in visit.targets:
            if (url := originals.get(target.id)) and url_id(url) in stored:
                detail = f"this host is a mirror: see {url}"
                refused[target.id] = NotRequested(Reason.MIRROR, detail, subject=url, target=target)
    if settings.detect_traps:
        gate, fetched, parents = TrapGate(read_yields(visit.host.yields), visit.targets), set[str](), {}
        if gate.unique_ids:
            with engine.connect() as connection:
                fetched = host_yields.fetched_before(connection, gate.unique_ids)
                parents = host_yields.staleness_of(connection, gate.parent_ids)
        taken, trapped = gate.screen(fetched, parents)
        refused |= trapped
    return taken[:PROBE_PAGES] if visit.host.walled else taken, refused
