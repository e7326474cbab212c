"""`current.json`: which files make up the present round. Replacing it is what commits a round."""

from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec import Struct

FORMAT = 1  # rises when the columns change, so that the next round writes all files anew
TABLE_NAMES = ("documents", "captures", "links", "aliases")
FIRST_ID, BEYOND_IDS = "0" * 32, "g"


class Part(Struct, frozen=True, array_like=True):
    """A Parquet file."""

    name: str
    rows: int
    size: int


class IdRange(Struct, frozen=True):
    """The files that have the rows of the URLs from `first` up to the next range. One task keeps them."""

    first: str
    urls: int = 0
    parts: dict[str, list[Part]] = {}  # by table


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    corpus: str
    round: int
    as_of: datetime
    token: str  # by which the database knows the round
    ranges: list[IdRange]
    retired: list[tuple[datetime, list[str]]]  # files of earlier rounds, and when each ceased to be current

    def parts(self, *tables: str) -> Iterator[Part]:
        return (part for one in self.ranges for table in tables or TABLE_NAMES for part in one.parts.get(table, ()))

    def encoded(self) -> bytes:
        """With a plain list of paths for each table, which is all that readers need."""
        paths = {table: [f"parts/{part.name}" for part in self.parts(table)] for table in TABLE_NAMES}
        return msgspec.json.encode(paths | msgspec.structs.asdict(self)) + b"\n"


def decode_manifest(data: bytes) -> Manifest | None:
    try:
        return msgspec.json.decode(data, type=Manifest)
    except msgspec.DecodeError:
        return None
