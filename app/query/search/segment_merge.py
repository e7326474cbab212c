"""Rewrites segments: small ones into one, so that they stay few, and any without its retired pages."""

import math
from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection, text

from longline.query.search import segments
from longline.query.search.stored_segments import add_segment, read_segment
from longline.state.search_tables import drop_segments

_AT_ONCE = 4

_SEGMENTS = text("""
    SELECT id, bulk, coalesce(retired * 4 >= pages OR since < now() - interval '30 days', false) AS wasteful
    FROM search_segments LEFT JOIN (
        SELECT segment AS id, count(*) AS retired, min(retired_at) AS since
        FROM search_slots WHERE retired_at IS NOT NULL GROUP BY segment
    ) r USING (id) ORDER BY id
""")


def merge_some(connection: Connection) -> bool:
    """Does one rewrite, if one is due. Only segments of about one size are merged, so a page is rewritten seldom."""
    by_size = defaultdict(list)
    for number, bulk, wasteful in connection.execute(_SEGMENTS).all():
        if wasteful:
            rewrite(connection, [number])
            return True
        if size := int(math.log(max(segments.FULL / bulk, 1), _AT_ONCE)):
            by_size[size].append(number)
            if len(by_size[size]) == _AT_ONCE:
                rewrite(connection, by_size[size])
                return True
    return False


def rewrite(connection: Connection, numbers: Sequence[int]) -> None:
    merged = segments.merge(read_segment(connection, number) for number in numbers)
    drop_segments(connection, numbers)
    add_segment(connection, merged)
