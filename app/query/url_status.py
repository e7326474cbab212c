"""Where a URL stands in a batch, as users see it: its state there, refined by leases, limits and its host."""

from longline.state.batch_steps import BELOW_MAX_PAGES
from longline.state.frontier_rank import priority_parts
from longline.state.hosts import HOST_TROUBLE

_PARTS = ", ".join(f"'{name}', {points}" for name, points in priority_parts("u").items())
_PAUSED = "h.paused OR b.paused IS NOT NULL OR (SELECT paused FROM host_rules WHERE pattern = '*')"

# Ends in a FROM clause, with the batch URL as `m`.
STANDING = f"""
    SELECT m.url_id, m.batch_id, b.name AS batch, m.depth, m.parent, m.reached, f.tries, m.topic_score, m.plugin_faults,
        CASE WHEN NOT b.cancelled THEN coalesce(f.due_at, m.due_at) END AS due_at,
        (SELECT json_build_object('batch', b.priority, {_PARTS}) FROM (
            SELECT m.depth, coalesce(f.merit, m.merit) AS merit) u) AS priority,
        CASE WHEN m.state <> 'queued' THEN m.state WHEN c.visit IS NOT NULL THEN 'in_flight'
             WHEN held.reason IS NOT NULL THEN 'skipped' ELSE 'queued' END AS state,
        CASE WHEN m.state <> 'queued' THEN m.reason WHEN c.visit IS NOT NULL THEN NULL
             WHEN held.reason IS NOT NULL THEN held.reason WHEN {_PAUSED} THEN 'paused'
             WHEN h.next_at > now() AND h.trouble IS NOT NULL THEN h.trouble WHEN h.wall IS NOT NULL THEN 'wall'
             WHEN f.last_error IS NOT NULL THEN 'retry'
             WHEN deferred.rule IS NOT NULL THEN 'domain_budget' END AS reason,
        CASE WHEN m.reached THEN (SELECT detail FROM pages WHERE url_id = m.url_id)
             WHEN m.state <> 'queued' THEN m.detail
             WHEN c.visit IS NOT NULL THEN NULL WHEN held.reason IS NOT NULL THEN held.rule
             WHEN b.paused IS NOT NULL THEN 'its batch is paused (' || b.paused || '), until `longline batches resume`'
             WHEN h.paused THEN 'until `longline resume ' || h.name || '`'
             WHEN {_PAUSED} THEN 'until `longline resume`'
             WHEN h.next_at > now() AND h.trouble IS NOT NULL THEN 'its host is left alone after ' || {HOST_TROUBLE}
             WHEN h.wall IS NOT NULL THEN 'its host is behind a wall: ' || h.wall
             ELSE coalesce(f.last_error, deferred.rule) END AS rule
    FROM members m JOIN batches b ON b.id = m.batch_id
    LEFT JOIN frontier f ON (f.url_id, f.batch_id) = (m.url_id, m.batch_id)
    LEFT JOIN lanes l ON (l.host_id, l.batch_id, l.kind) = (f.host_id, f.batch_id, f.kind)
    LEFT JOIN hosts h ON h.id = f.host_id
    LEFT JOIN claims c ON c.url_id = m.url_id
    LEFT JOIN LATERAL (
        SELECT reason, rule FROM (VALUES
            (b.cancelled, 'cancelled', 'the batch was cancelled'),
            (NOT {BELOW_MAX_PAGES}, 'budget', 'max_pages is ' || b.max_pages),
            (l.used >= b.max_pages_per_host, 'budget', 'max_pages_per_host is ' || b.max_pages_per_host)
        ) AS limits(applies, reason, rule) WHERE applies AND (f.kind = 'page' OR reason = 'cancelled') LIMIT 1
    ) held ON true
    LEFT JOIN domains d ON (d.batch_id, d.id) = (b.id, h.domain_id)
    LEFT JOIN LATERAL (
        SELECT 'its domain has had the ' || coalesce(d.used, 0) || ' pages that its trust buys while other work is left'
        WHERE b.scope = 'any' AND l.ready_at IS NULL AND d.seed IS NOT true AND coalesce(d.used >= d.budget, true)
    ) deferred(rule) ON true
"""
