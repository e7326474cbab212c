"""Which requisites an archive holds, as SQL: those that its pages lead to, whatever the filters say of their hosts."""

from longline.query.document_filters import AMONG_BATCHES, Filters
from longline.state.requisite_uses import batch_as_user_sql

_ASKED = "coalesce(CAST(:at AS timestamptz), 'infinity')"
# A requisite comes a little after its page, so its first capture may lie after the date that was asked for.
_MOMENT = f"""greatest({_ASKED}, (
    SELECT min(fetched_at) FROM versions WHERE url_id = r.url_id AND fetched_at < u.since + interval '1 day'))"""
# One that was never fetched may have been left to the page that has its URL.
_HOLDER = "CASE WHEN r.version_at IS NULL THEN r.page_id ELSE r.url_id END"


def with_requisites(pages: str, filters: Filters, versions: bool) -> str:
    """The `id` of each page in a query and of all that they lead to, with the `moment` as of which it is wanted."""
    in_use = f"u.since <= n.moment AND (u.until IS NULL OR u.until > {'u.since' if versions else 'n.moment'})"
    batches = "true" if filters.batches is None else f"id {AMONG_BATCHES}"
    return f"""
        WITH RECURSIVE needed(id, moment) AS (
            SELECT url_id, {_ASKED} FROM ({pages}) chosen
            UNION SELECT p.url_id, {_ASKED} FROM (
                SELECT requisite_id AS url_id FROM batches JOIN requisite_uses ON user_id = {batch_as_user_sql("id")}
                WHERE {batches}) p WHERE {filters.on_host}
            UNION SELECT {_HOLDER}, {_MOMENT} FROM needed n JOIN requisite_uses u ON u.user_id = n.id
            JOIN requisites r ON r.url_id = u.requisite_id WHERE {in_use}
        ) SELECT id, max(moment) AS moment FROM needed GROUP BY id
    """
