"""Stores a visit to requisites, in the same steps as one to pages: decide, write the bytes, write the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sqlalchemy import Connection

from longline.core.fetch_results import Deferred, NotModified, NotRequested
from longline.core.http.media_types import HTML_TYPES
from longline.core.parse_results import RequisiteResult, WarcRecord
from longline.core.reasons import Reason
from longline.core.requisites import Role, joined
from longline.core.states import State
from longline.pipeline.frontier.requisite_admission import Needy, checked_since, note_needs, queue_due, robots_of
from longline.pipeline.store.decision import confirm_unmodified, response_records
from longline.pipeline.store.ended_visit import EndedVisit, dequeue
from longline.pipeline.store.shared_rows import SharedRows
from longline.state import purges, requisites, versions
from longline.state.requisite_uses import User
from longline.state.requisites import RequisiteCheck, StoredRequisite
from longline.state.versions import Confirmation

_COPY_STATES = (State.STORED, State.REDIRECTED)


@dataclass(frozen=True, slots=True)
class RequisiteDecision:
    visit: EndedVisit
    before: dict[str, StoredRequisite]  # less those that must not be stored
    checks: list[RequisiteCheck] = field(default_factory=list)
    replaced: list[RequisiteResult] = field(default_factory=list)  # or new
    confirmations: list[Confirmation] = field(default_factory=list)
    records: list[WarcRecord] = field(default_factory=list)


def decide_requisites(connection: Connection, visit: EndedVisit) -> RequisiteDecision:
    purges.of_hosts(connection, {queue.host for queue in visit.queues})
    stored = requisites.lock(connection, [one.target.id for one in visit.results])
    decision = RequisiteDecision(visit, {key: one for key, one in stored.items() if not one.barred})
    unmodified = []
    for result in visit.results:
        if (old := decision.before.get(result.target.id)) is None:
            continue
        has_copy = old.state in _COPY_STATES
        if isinstance(result, NotModified) and has_copy:
            unmodified.append(result)
            decision.checks.append(RequisiteCheck(old.id))
        elif isinstance(result, NotModified):
            decision.checks.append(RequisiteCheck(old.id, State.FAILED, Reason.of_status(304), status=304))
        elif isinstance(result, NotRequested | RequisiteResult) and has_copy and (trouble := _trouble(result, old)):
            decision.checks.append(RequisiteCheck(old.id, detail=f"the last visit failed ({trouble})"))
        elif isinstance(result, NotRequested):
            decision.checks.append(RequisiteCheck(old.id, result.state, result.reason, result.detail))
        elif isinstance(result, RequisiteResult):
            decision.checks.append(check_of(result))
            decision.replaced.extend([result] if result.archived else [])
    decision.records.extend(records_of(connection, decision.replaced))
    confirm_unmodified(connection, unmodified, decision.confirmations, decision.records)
    return decision


def _trouble(result: NotRequested | RequisiteResult, old: StoredRequisite) -> str | None:
    """No error replaces a copy, not even a 404: pages that were stored earlier still need it."""
    if isinstance(result, NotRequested) or result.state not in _COPY_STATES:
        return ": ".join(filter(None, (result.reason, result.detail)))
    if result.media_type in HTML_TYPES and old.media_type not in (None, *HTML_TYPES):
        return "an HTML page came in its place"
    return None


def check_of(result: RequisiteResult) -> RequisiteCheck:
    return RequisiteCheck(
        result.target.id, result.state, result.reason, result.detail, result.status, result.validators
    )


def records_of(connection: Connection, results: Sequence[RequisiteResult]) -> list[WarcRecord]:
    responses = [(one.target.url, one.archived, one.content_hash) for one in results if one.archived]
    return [record for own in response_records(connection, responses) for record in own]


def write_requisites(connection: Connection, decision: RequisiteDecision, shared: SharedRows) -> None:
    visit, settings, batch = decision.visit, decision.visit.settings, decision.visit.rules.id
    versions.add_requisites(connection, decision.replaced)
    versions.confirm(connection, decision.confirmations)
    requisites.note_checks(connection, batch, decision.checks)
    requisites.follow_versions(connection, [one.target.id for one in decision.replaced])
    dequeue(connection, batch, visit.results)

    since = checked_since(connection, batch, settings, late=True)
    note_needs(connection, list(_needs(decision)), settings, since)
    done = [one.target for one in visit.results if one.target.id in decision.before and not isinstance(one, Deferred)]
    queues = queue_due(connection, visit.rules, settings, [User(one.id, one.depth, True) for one in done], since)
    # What a queue has had lets its visits grow.
    shared.wake(visit, queues, {queue.host: len(done) // len(visit.queues) for queue in visit.queues})


def _needs(decision: RequisiteDecision) -> Iterator[Needy]:
    before = decision.before
    for result in decision.replaced:
        assert result.archived
        target, at = result.target, result.archived.capture.at
        robots = {} if target.role is Role.ROBOTS else robots_of(target.url)
        yield Needy(target.id, joined(robots, result.needs), at, before[target.id].root, target.depth)
    for refused in decision.visit.results:
        if isinstance(refused, NotRequested) and refused.reason is Reason.ROBOTS and refused.target.id in before:
            target = refused.target
            yield Needy(target.id, robots_of(target.url), datetime.now(UTC), None, target.depth, whole=False)
