"""The columns of which a `Document` is made, and the queries that give them."""

from longline.query.document_choice import DocumentChoice
from longline.query.document_filters import AMONG_BATCHES
from longline.query.past_documents import past_sql
from longline.state.warc.stored_records import LOCATIONS

_URL_OF = """(SELECT ov.url FROM pages o JOIN versions ov ON (ov.url_id, ov.fetched_at) = (o.url_id, o.version_at)
    WHERE o.url_id = {page} AND v.fetched_at = p.version_at)"""
_OWN_COLUMNS = f"""
    p.url_id, v.url, v.status, v.fetched_at, v.title, v.description, v.published_at, v.language,
    v.canonical_url, v.content_hash, v.size, v.charset, reach.depth, reach.batches, reach.topic_score,
    v.fallback_parser IS TRUE AS upset_parser,
    v.media_type, v.fields, v.recipe,
    (SELECT pagerank FROM ranks WHERE url_id = p.url_id) AS pagerank,
    {LOCATIONS}
"""
# For a page as `p` and one of its versions as `v`, with REACH joined.
DOCUMENT_COLUMNS = f"""{_OWN_COLUMNS},
    {_URL_OF.format(page="p.original")} AS duplicate_of, {_URL_OF.format(page="p.similar_to")} AS similar_to
"""
REACH = f"""LATERAL (
    SELECT coalesce(min(m.depth) FILTER (WHERE m.batch_id {AMONG_BATCHES}), min(m.depth)) AS depth,
           coalesce(max(m.topic_score) FILTER (WHERE m.batch_id {AMONG_BATCHES}), max(m.topic_score)) AS topic_score,
           coalesce(array_agg(b.name ORDER BY b.id) FILTER (WHERE b.expires_at IS NULL), '{{}}') AS batches
    FROM members m JOIN batches b ON b.id = m.batch_id WHERE m.url_id = p.url_id AND m.reached
) reach"""
DOCUMENTS = f"""
    SELECT {DOCUMENT_COLUMNS}
    FROM pages p JOIN versions v ON (v.url_id, v.fetched_at) = (p.url_id, p.version_at), {REACH}
    WHERE v.text_record IS NOT NULL
"""


def chosen_sql(choice: DocumentChoice) -> str:
    """In the order in which they were fetched, which is nearly that of their bytes on disk."""
    if choice.filters.at is None:
        return f"{DOCUMENTS} AND {choice.condition} ORDER BY v.fetched_at"
    return f"""
        SELECT {_OWN_COLUMNS}, p.original_url AS duplicate_of, p.similar_url AS similar_to
        FROM ({past_sql(choice)}) p JOIN versions v USING (url_id, fetched_at), {REACH}
        WHERE {choice.filters.condition} ORDER BY v.fetched_at
    """
