"""Reads which responses a batch left out for their media type."""

from collections.abc import Callable

from sqlalchemy import Connection, text

_LEFT_OUT = """
    FROM members m JOIN pages p USING (url_id) WHERE m.batch_id + 0 = :batch AND m.reached AND m.reason = 'not_html'
"""
_KINDS = text(f"SELECT DISTINCT p.detail, p.read_by {_LEFT_OUT}")
_URLS = text(f"""
    SELECT (SELECT url FROM urls WHERE id = m.url_id) {_LEFT_OUT}
      AND p.detail = :media_type AND p.read_by IS NOT DISTINCT FROM :read_by
""")


def left_out_urls(connection: Connection, batch: int, is_wanted: Callable[[str | None, str | None], bool]) -> list[str]:
    """`is_wanted` is asked once for each pair of a media type and the stamp of the plug-ins that passed it by."""
    urls: list[str] = []
    for media_type, read_by in connection.execute(_KINDS, {"batch": batch}).all():
        if is_wanted(media_type, read_by):
            urls += connection.scalars(_URLS, {"batch": batch, "media_type": media_type, "read_by": read_by})
    return urls
