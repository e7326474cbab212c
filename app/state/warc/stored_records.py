"""Reads a version's records, and finds them again when retention or a purge has moved them."""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import Engine, Row, text
from sqlalchemy.exc import DBAPIError

from longline.core.errors import LonglineError
from longline.core.settings.storage_location import StorageLocation
from longline.plugins.stand_in import stand_in_html
from longline.state.db.engine import as_json
from longline.state.warc.record_format import decoded_response
from longline.state.warc.record_reader import LOST, Location, location_sql, read_block

T = TypeVar("T")


def _lost_if(record: str) -> str:
    return f"CASE WHEN {record} IS NOT NULL THEN CAST('{as_json(astuple(LOST))}' AS json) END"


# Of a version as `v`: the record that holds its body, or null if that is lost or the version has no content hash.
BODY_RECORD = """coalesce((SELECT record FROM bodies WHERE content_hash = v.content_hash),
                          CASE WHEN v.payload_digest IS NOT NULL THEN v.record END)"""
# Of a version as `v`.
LOCATIONS = f"""
    coalesce({location_sql("v.text_record")}, {_lost_if("v.text_record")}) AS text_at,
    coalesce({location_sql("v.dom_record")}, {_lost_if("v.dom_record")}) AS dom_at,
    coalesce({location_sql(BODY_RECORD)}, {_lost_if("v.text_record")}) AS body_at
"""
# A text or DOM that was lost is there again once the same content has been fetched again.
_SAME = """(
    SELECT id FROM versions o JOIN records ON id = o.{}_record
    WHERE (o.url_id, o.content_hash) = (v.url_id, v.content_hash) LIMIT 1
)"""
_FIND = text(f"""
    SELECT {LOCATIONS}, {location_sql(_SAME.format("text"))} AS same_text_at,
           {location_sql(_SAME.format("dom"))} AS same_dom_at
    FROM versions v WHERE url_id = :url AND fetched_at = :at
""")
_PRESENT = text(f"""
    SELECT v.fetched_at, v.size, v.charset, v.media_type, v.title, v.language, {LOCATIONS}
    FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at)
    WHERE p.url_id = :url AND v.text_record IS NOT NULL
""")


def html_of(engine: Engine, storage: StorageLocation, url_id: str) -> str | None:
    """What `Document.html` gives for the page's present version, or None if the page is no document."""
    from longline.content.html import charset  # loads the HTML parser

    with engine.connect() as connection:
        row = connection.execute(_PRESENT, {"url": url_id}).first()
    if row is None:
        return None
    stored = Stored(engine, storage, url_id, row.fetched_at, places_of(row), row.size, row.charset)
    if row.dom_at:
        return stored.read("dom").decode()
    if row.media_type not in (None, "text/html"):
        return stand_in_html(row.title, stored.read("text").decode(), row.language)
    return charset.html_of(decoded_response(stored.read("body"), row.size)[1], row.charset)


def places_of(row: Row[Any]) -> dict[str, Location]:
    found = {"text": row.text_at, "body": row.body_at, "dom": row.dom_at}
    return {part: Location(*place) for part, place in found.items() if place}


class Removed(LonglineError):
    """The version was removed after it was listed."""


@dataclass(slots=True)
class Stored:
    engine: Engine | None
    storage: StorageLocation
    url_id: str
    fetched_at: datetime
    places: dict[str, Location]
    size: int
    charset: str

    def read(self, part: str) -> bytes:
        return self.read_with(read_block, part)

    def read_with(self, reader: Callable[[StorageLocation, Location], T], part: str) -> T:
        """Committed bytes never change in place, so an old location gives the right record or none."""
        while True:
            tried = self.places[part]
            try:
                return reader(self.storage, tried)
            except LonglineError:
                self._find_again()
                if self.places[part] == tried:
                    raise

    def _find_again(self) -> None:
        if self.engine is None:
            return
        try:
            with self.engine.connect() as connection:
                row = connection.execute(_FIND, {"url": self.url_id, "at": self.fetched_at}).first()
        except DBAPIError:  # a document may outlive its crawler's servers
            return
        if row is None:
            raise Removed(f"the version of {self.fetched_at.isoformat()} has been purged or has expired") from None
        self.places = places_of(row)
        for part, same in (("text", row.same_text_at), ("dom", row.same_dom_at)):
            if same and self.places.get(part) == LOST:
                self.places[part] = Location(*same)

    def __reduce__(self) -> tuple[Any, ...]:
        """A document can be sent to another process, but its connections cannot."""
        return Stored, (None, self.storage, self.url_id, self.fetched_at, self.places, self.size, self.charset)
