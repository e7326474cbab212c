"""Which captures an archive holds, as SQL. Only `chosen_urls` needs a capture's URL to be a page."""

from longline.query.document_filters import Filters
from longline.query.export.requisite_choice import with_requisites
from longline.state.warc.record_reader import location_sql
from longline.state.warc.stored_records import BODY_RECORD

# Left out: what is written off, is being purged, or was taken back as a wall's.
IS_SOUND = """NOT EXISTS (SELECT FROM losses WHERE (url_id, fetched_at) = (v.url_id, v.fetched_at))
    AND NOT EXISTS (SELECT FROM pages WHERE url_id = v.url_id
                    AND (reason = 'purged' OR reason = 'wall' AND version_at = v.fetched_at))"""
# Of a capture as {0}, and of the version that it is or confirms as `v`.
_COLUMNS = f"""
    v.url_id, v.url, v.fetched_at AS version_at, v.status, v.state, v.reason, v.title, v.size, v.content_hash,
    {{0}}.fetched_at, {{0}}.record, {location_sql("{0}.record")} AS own_at,
    {{0}}.request_record, {location_sql("{0}.request_record")} AS request_at
"""
_VERSIONS = f"""
    SELECT {_COLUMNS.format("v")}, false AS confirms,
           {location_sql(BODY_RECORD)} AS body_at,
           v.dom_record, {location_sql("v.dom_record")} AS dom_at
    FROM versions v WHERE {IS_SOUND}
"""
# What a wall answered confirms no version, and so is not among these.
_CONFIRMATIONS = f"""
    SELECT {_COLUMNS.format("c")}, true AS confirms, NULL AS body_at, NULL AS dom_record, NULL AS dom_at
    FROM confirmations c JOIN versions v ON (v.url_id, v.fetched_at) = (c.url_id, c.version_at) WHERE {IS_SOUND}
"""
# A redirect has no language and may be older than its target, so it comes with the page that it leads to.
_WITH_REDIRECTS = """v.url_id IN (
    WITH RECURSIVE chosen AS (
        SELECT p.url_id FROM {versions} WHERE {within} AND {wanted}
        UNION SELECT p.url_id FROM {versions} JOIN chosen c ON v.location = c.url_id WHERE {within}
    ) SELECT url_id FROM chosen
)"""
_IN_SPAN = """{0}.fetched_at BETWEEN coalesce(CAST(:fetched_from AS timestamptz), '-infinity')
    AND least(CAST(:fetched_until AS timestamptz), CAST(:at AS timestamptz), 'infinity')"""


def chosen_urls(filters: Filters, versions: bool) -> str:
    """The condition on `v.url_id` that it is one of the pages that were asked for."""
    within = f"{filters.on_host} AND {filters.in_batches}"
    if versions:
        which, wanted = "v.fetched_at <= coalesce(CAST(:at AS timestamptz), 'infinity')", filters.on_content
    else:
        which, wanted = filters.in_force, filters.on_version
    if wanted == "true":
        return f"v.url_id IN (SELECT p.url_id FROM pages p WHERE {within})"
    of_pages = f"pages p JOIN versions v ON v.url_id = p.url_id AND {which}"
    return _WITH_REDIRECTS.format(versions=of_pages, within=within, wanted=wanted)


def captures_sql(filters: Filters, versions: bool, *, requisites: bool = False) -> str:
    """In the order of fetching, so that each comes after those that it can refer to. Takes `filters.parameters`."""
    urls = chosen_urls(filters, versions)
    current = f"{urls} AND {filters.in_force}"
    if requisites:
        pages = f"SELECT v.url_id FROM versions v WHERE {urls if versions else current}"
        needed = with_requisites(pages, filters, versions)
        urls = f"v.url_id IN (SELECT id FROM ({needed}) needed)"
        current = f"""(v.url_id, v.fetched_at) IN (
            SELECT id, (SELECT max(fetched_at) FROM versions WHERE url_id = id AND fetched_at <= moment
                        AND (superseded_at IS NULL OR superseded_at > moment)) FROM ({needed}) needed)"""
    if not versions:
        return f"{_VERSIONS} AND {current} AND v.record IS NOT NULL ORDER BY v.fetched_at"
    wanted = f"{urls} AND (v.text_record IS NULL OR {filters.on_content})"
    in_span = _IN_SPAN.format("v")
    if filters.fetched_from:  # a 304 brings the version that it confirms
        in_span = f"""({in_span} OR coalesce(v.superseded_at, 'infinity') >= :fetched_from AND EXISTS (
            SELECT FROM confirmations c
            WHERE (c.url_id, c.version_at) = (v.url_id, v.fetched_at) AND {_IN_SPAN.format("c")} OFFSET 0))"""
    # Two machines' clocks may put a 304 before its version.
    return f"""
        SELECT * FROM (
            {_VERSIONS} AND {wanted} AND {in_span} UNION ALL {_CONFIRMATIONS} AND {wanted} AND {_IN_SPAN.format("c")}
        ) captures ORDER BY greatest(fetched_at, version_at), confirms, url_id
    """


def same_capture_sql(confirms: bool) -> str:
    """That of `:url` at `:fetched_at`, with its records where they are now."""
    captures, own = (_CONFIRMATIONS, "c") if confirms else (_VERSIONS, "v")
    return f"{captures} AND ({own}.url_id, {own}.fetched_at) = (:url, :fetched_at)"


def successor_sql(filters: Filters) -> str:
    """The version of `:url` that would be listed now."""
    return f"{_VERSIONS} AND v.url_id = :url AND v.record IS NOT NULL AND {filters.in_force} AND {filters.on_version}"
