"""A capture that waits to be imported, as its record describes it."""

import hashlib
from datetime import datetime, timedelta
from enum import IntEnum

from msgspec import Struct

from longline.content.archives.records import Place

TICK = timedelta(microseconds=1)  # parts captures of one URL that bear the same date


class Kind(IntEnum):
    RESPONSE = 0
    REVISIT = 1  # its payload is that of another record
    NOT_MODIFIED = 2
    OUTCOME = 3  # a version of another corpus whose answer was not archived


class Reference(Struct, frozen=True, array_like=True):
    """What a revisit says of its original."""

    record_id: str = ""
    url: str | None = None
    at: datetime | None = None


class Entry(Struct, frozen=True, array_like=True):
    kind: Kind
    url: str
    id: str
    at: datetime
    place: Place
    record_id: str
    fingerprint: bytes  # of its status and payload
    concurrent: tuple[str, ...] = ()  # the ids of its request
    address: str = ""
    digest: str = ""  # of its payload, by which revisits name it
    cut: str | None = None
    refers_to: Reference = Reference()
    role: str | None = None  # if Longline has kept it as a requisite
    is_ours: bool = False  # Longline wrote it, so its date is exact
    follows: bool = False  # and its file has the version that it replaced
    number: int = 0  # in the spool

    @property
    def held_id(self) -> str:
        """For its record if it is held back, by which a second import knows it."""
        return hashlib.sha256(f"{self.id} {self.at.isoformat()}".encode() + self.fingerprint).hexdigest()[:32]


def end_of(moment: datetime) -> datetime:
    """A date stands for all of its second, or its millisecond: the corpus may have the same capture a little later."""
    return moment + (timedelta(milliseconds=1) if moment.microsecond else timedelta(seconds=1))
