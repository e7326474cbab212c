"""Keeps the responses of another archive that are no pages, as requisites that their batch holds by itself."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.fetch_results import Capture, Downloaded, FetchResult, NotModified, Redirected, Unusable
from longline.core.http.headers import parse_head
from longline.core.parse_results import RequisiteResult, WarcRecord
from longline.core.reasons import Reason
from longline.core.requisites import Role, batch_as_user, requisite_id
from longline.core.settings.model import Settings
from longline.core.urls.keys import host_id_of, url_id
from longline.core.visit import VisitUrl
from longline.net.response import REDIRECTS
from longline.pipeline.fetch.validators import validators_of
from longline.pipeline.parse.requisite_parser import parse_requisite
from longline.pipeline.store.requisite_visits import check_of, records_of
from longline.state import purges, requisite_uses, requisites, versions
from longline.state.requisite_uses import Use
from longline.state.requisites import NewRequisite
from longline.state.versions import Confirmation
from longline.state.warc.record_format import not_modified_record

_ROLES = {role.value: role for role in Role}


class KeptRequisites(NamedTuple):
    records: list[WarcRecord]  # for the caller to write, in the same transaction
    added: int
    known: int  # the corpus has a capture of that URL and time
    left_out: int  # purged, or a 304 with nothing to confirm


def keep_imported(
    connection: Connection, batch: int, captures: Sequence[tuple[str, int, Capture]], settings: Settings
) -> KeptRequisites:
    """Each is a resolved URL, a status and a whole response, in any order of time; a 304 may come with its version.

    A capture's `role` is the `ROLE_FIELD` of its record. Longline's own exports mark every requisite with that,
    whatever its media type and status, and such a record must come here and not become a page.
    """
    answers = {(requisite_id(url), capture.at): _answer(url, status, capture) for url, status, capture in captures}
    targets = {key: answer.target for (key, _), answer in answers.items()}
    purges.of_hosts(connection, set(map(host_id_of, targets)))
    new = {
        key: NewRequisite(key, url_id(one.url), one.url, one.role or Role.MEDIA, None) for key, one in targets.items()
    }
    requisites.add(connection, new)
    stored = {key: one for key, one in requisites.lock(connection, targets).items() if not one.barred}
    requisites.forget_unused(connection, targets.keys() - stored.keys())
    known = versions.captured(connection, answers)
    fresh = [answers[key] for key in sorted(answers) if key not in known and key[0] in stored]

    read = [one for one in (parse_requisite(one, settings) for one in fresh) if isinstance(one, RequisiteResult)]
    records = records_of(connection, read)
    versions.add_requisites(connection, read)
    times = [(one, one.archived.capture.at) for one in read if one.archived]
    latest = {one.target.id: one for one, at in times if at >= (stored[one.target.id].version_at or at)}
    requisites.note_checks(connection, batch, list(map(check_of, latest.values())))
    requisites.follow_versions(connection, latest, checked_then=True)
    confirmations = []
    for one in fresh:
        if (
            isinstance(one, NotModified)
            and one.capture
            and (old := versions.at(connection, one.target.id, one.capture.at))
        ):
            records.append(not_modified_record(one.target.url, one.capture, *old))
            confirmations.append(Confirmation(one.target.id, one.capture.at, old.fetched_at, records[-1].id))
    versions.confirm(connection, confirmations)
    first = {key: at for key, at in sorted(answers, reverse=True) if key in stored}
    requisite_uses.add(connection, [Use(batch_as_user(batch), key, False, 0, at) for key, at in first.items()])
    added = len(read) + len(confirmations)
    return KeptRequisites(records, added, len(known), len(answers) - added - len(known))


def _answer(url: str, status: int, capture: Capture) -> FetchResult:
    target = VisitUrl(requisite_id(url), url, 1, role=_ROLES.get(capture.role or "", Role.MEDIA))
    if status == 304:
        return NotModified(replace(capture, role=target.role), target=target)
    if status in REDIRECTS:
        return Redirected(status, capture, None, target=target)
    if not 200 <= status < 300:
        return Unusable(Reason.of_status(status), f"HTTP {status}", status, capture, target=target)
    return Downloaded(status, capture, validators_of(parse_head(capture.head)[1]), target=target)
