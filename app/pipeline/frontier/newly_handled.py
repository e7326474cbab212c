"""Finds the responses that a batch left out for their type, and for which there may now be a handler."""

from sqlalchemy import Connection, text

from longline.core.settings.model import Settings
from longline.plugins.active import wanted_after_all

_LEFT_OUT = """
    FROM members m JOIN pages p USING (url_id) WHERE m.batch_id + 0 = :batch AND m.reached AND m.reason = 'not_html'
"""
_KINDS = text(f"SELECT DISTINCT p.detail, p.read_by {_LEFT_OUT}")
_URLS = text(f"""
    SELECT (SELECT url FROM urls WHERE id = m.url_id) {_LEFT_OUT}
      AND p.detail = :media_type AND p.read_by IS NOT DISTINCT FROM :read_by
""")


def newly_wanted(connection: Connection, batch_id: int, settings: Settings) -> list[str]:
    urls: list[str] = []
    for media_type, read_by in connection.execute(_KINDS, {"batch": batch_id}).all():
        if wanted_after_all(media_type, read_by, settings):
            urls += connection.scalars(_URLS, {"batch": batch_id, "media_type": media_type, "read_by": read_by})
    return urls
