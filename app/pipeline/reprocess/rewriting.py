"""Puts new readings in place of the old ones, within the same versions, and folds the pages anew."""

from collections.abc import Callable, Sequence
from operator import attrgetter

from msgspec.structs import replace
from sqlalchemy import Connection

from longline.core.parse_results import WarcRecord
from longline.core.plain_text import one_line
from longline.core.settings.batch_settings import BatchSettings
from longline.core.settings.model import Settings
from longline.core.settings.recipe import read_recipe
from longline.core.states import DOCUMENT_STATES, State
from longline.core.urls.keys import host_id_of
from longline.pipeline.dedup import folding
from longline.pipeline.reprocess.rereading import Rereading
from longline.state import (
    batch_changes,
    batch_urls,
    bodies,
    change_log,
    checks,
    current_versions,
    pages,
    purges,
    versions,
)
from longline.state.current_versions import StoredVersion
from longline.state.db.locks import REMOVAL_LOCK, take_lock
from longline.state.versions import NewReading
from longline.state.warc.warc_files import DeadRecord, mark_dead


def rewrite(
    connection: Connection,
    rereadings: Sequence[Rereading],
    settings: Settings,
    flags: BatchSettings,
    write_bytes: Callable[[list[WarcRecord]], None],
) -> int:
    """Counts the pages that changed. It passes over one that was fetched, read again or purged meanwhile."""
    take_lock(connection, REMOVAL_LOCK)  # a rewrite of the WARC files must not miss the texts that die here
    erasing = [
        one for one in purges.of_hosts(connection, {host_id_of(r.old.id) for r in rereadings}) if not one.finished
    ]
    pages.lock(connection, [one.old.id for one in rereadings])
    before = current_versions.load(connection, [one.old.id for one in rereadings])
    valid = [
        one
        for one in rereadings
        if _is_same_reading(one.old, before.get(one.old.id))
        and not any(purge.first_id <= one.old.id <= purge.last_id for purge in erasing)
    ]
    if not valid:
        return 0
    rewritten = [one for one in valid if not one.same_text]
    write_bytes([one.extracted.text_record for one in rewritten])
    mark_dead(connection, [DeadRecord(one.old.text_record, one.old.id) for one in rewritten if one.old.text_record])
    first_read = [one for one in valid if one.old.signature is None]
    bodies.claim_bodies(connection, {one.extracted.signature.content_hash: one.body for one in first_read})
    checks.remove(connection, [one.old.id for one in first_read])  # so that the next visit brings their links
    versions.replace_readings(connection, [_version_row(one) for one in valid])
    _fold_anew(connection, valid, settings, flags)

    changed = {one.old.id for one in valid if _has_changed(one)}
    change_log.note_changed(connection, changed)
    batch_changes.note_copies(connection, changed)
    after = current_versions.load(connection, [one.old.id for one in valid])
    return len(changed | {page for page, now in after.items() if now.state != before[page].state})


def _is_same_reading(old: StoredVersion, now: StoredVersion | None) -> bool:
    facts = attrgetter("fetched_at", "text_record", "recipe", "read_by")
    return now is not None and bool(facts(old) == facts(now))


def _has_changed(one: Rereading) -> bool:
    """For a reader of the change feed. Release 1 kept no outline to compare with."""
    same_facts = all(getattr(one.extracted, name) == value for name, value in one.old.description.items())
    return not (one.same_text and same_facts and one.old.outline_hash in (None, one.extracted.outline_hash))


def _version_row(one: Rereading) -> NewReading:
    old, new = one.old, one.extracted
    obsolete = set(map(one_line, (old.plugin_faults or {}).values()))
    notes = [note for note in old.notes if note not in obsolete] + list(map(one_line, new.plugin_faults.values()))
    text_record = old.text_record if one.same_text and old.text_record else new.text_record.id
    return NewReading(old.id, old.fetched_at, one.page.state, one.page.reason, text_record, notes, new)


def _fold_anew(connection: Connection, valid: Sequence[Rereading], settings: Settings, flags: BatchSettings) -> None:
    """A page whose text, signature and folding are as they were keeps its place among its copies."""
    moving = list(filter(_needs_folding, valid))
    moved = {one.old.id: replace(one.page, extracted=one.extracted) for one in moving}
    originals, former_copies = folding.dissolve(connection, moved)
    pages.note_readings(connection, [replace(one.page, extracted=one.extracted) for one in valid])
    pages.reset_to_readings(connection, list(moved.values()))
    new = {one.old.id: one.extracted.signature for one in moving if one.page.state is State.STORED}
    # The originals go first, and so stay that where they still fit.
    signatures = {page.id: new[page.id] for page in originals if page.id in new} | new
    signatures |= {copy.id: copy for copy in former_copies if copy.id not in moved}
    regrouped = folding.fold_each(connection, signatures, [], settings, flags).regrouped
    batch_urls.follow_pages(connection, {*moved, *signatures, *regrouped})


def _needs_folding(one: Rereading) -> bool:
    old, new = one.old, one.extracted
    same_kind = (old.state in DOCUMENT_STATES) == (one.page.state is State.STORED)
    same_text = one.same_text and old.description["fields"] == new.fields
    folding_of = attrgetter("edition", "folding")
    same_folding = folding_of(read_recipe(old.recipe)) == folding_of(read_recipe(new.recipe))
    return not (same_kind and same_text and same_folding and old.signature == new.signature)
