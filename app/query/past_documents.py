"""Which versions were documents at a past time, and which of them were copies of another, as SQL.

Only the present folds are kept. They hold for the pages that still say what they said then. Each other page joins those
with its bytes, or those that `past_copies` finds it to be a copy of.
"""

from longline.query.document_choice import DocumentChoice
from longline.query.document_filters import Filters


def live_sql(filters: Filters) -> str:
    """A row for each. `unchanged` is the rule by which a page keeps its place among its copies when it is stored."""
    return f"""
        SELECT v.url_id, v.fetched_at, v.url, v.title, v.content_hash, v.text_hash, v.canonical_url, unchanged,
               CASE WHEN unchanged THEN coalesce(p.original, p.url_id) END AS root,
               CASE WHEN unchanged THEN p.similar_to END AS similar_to
        FROM versions v JOIN pages p USING (url_id)
        LEFT JOIN versions present ON (present.url_id, present.fetched_at) = (p.url_id, p.version_at),
        LATERAL (SELECT (p.state IN ('stored', 'duplicate') AND (v.content_hash = p.content_hash
            OR p.sketch IS NOT NULL AND v.text_hash = p.text_hash
               AND v.canonical_url IS NOT DISTINCT FROM present.canonical_url)) IS TRUE AS unchanged) same
        WHERE {filters.in_force} AND v.state = 'stored' AND v.text_record IS NOT NULL
          AND (p.state IN ('stored', 'duplicate') OR v.superseded_at IS NOT NULL) AND p.reason IS DISTINCT FROM 'purged'
          AND NOT EXISTS (SELECT FROM losses WHERE (url_id, fetched_at) = (v.url_id, v.fetched_at))
    """


# Of a row of `live_sql` as `l`: its group of copies, as far as that is known without reading any page.
GROUP = """coalesce(CAST(l.root AS text), min(CAST(l.root AS text)) OVER (PARTITION BY l.content_hash),
                    encode(l.content_hash, 'hex'))"""
# When it came to have that text.
SINCE = """(SELECT min(o.fetched_at) FROM versions o WHERE (o.url_id, o.text_hash) = (l.url_id, l.text_hash)
            AND o.fetched_at <= l.fetched_at)"""


def past_sql(choice: DocumentChoice) -> str:
    """The chosen versions, each with its `original_url` and `similar_url`. `:folds` is `past_copies` as JSON.

    No step joins another: the planner cannot tell their sizes, and might pair all their rows.
    """
    live = live_sql(choice.filters)
    return f"""
        WITH grouped AS (
            SELECT p.*, coalesce((SELECT CAST(:folds AS jsonb)) ->> known, known) AS copies,
                   {choice.filters.in_batches} AS reached
            FROM (SELECT l.*, {GROUP} AS known FROM ({live}) l) p
        ), claims AS (
            SELECT l.*, CASE WHEN bool_and(unchanged) OVER copies AND url_id = root THEN 0
                             WHEN canonical_url = url THEN 1 WHEN canonical_url IS NULL THEN 2 ELSE 3 END AS claim,
                   CASE WHEN count(*) OVER copies > 1 THEN {SINCE} END AS since
            FROM grouped l WINDOW copies AS (PARTITION BY copies)
        ), placed AS (
            SELECT url_id, fetched_at, similar_to, reached, nullif(first_value(url) OVER best, url) AS original_url,
                   count(*) FILTER (WHERE reached) OVER best AS place
            FROM claims WINDOW best AS (PARTITION BY copies ORDER BY claim, since, url_id)
        )
        SELECT url_id, fetched_at, original_url,
               (SELECT l.url FROM ({live}) l WHERE l.url_id = own.similar_to AND l.unchanged LIMIT 1) AS similar_url
        FROM placed own WHERE reached AND (:duplicates OR place = 1)
    """
