"""A URL's priority, as SQL: points for each part, whose sum, negated, is its rank in the frontier."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from longline.state.host_queues import LISTING_KINDS, batch_filter, wake

TOPIC_POINTS = 20
RETRY_POINTS = 2  # lost with each try, so that a bad stretch of URLs cannot hold up a host's good ones


def parts(row: str) -> dict[str, str]:
    """For a row with `depth` and `merit`, and its batch as `b`. Beside a topic, depth and links only break ties."""
    best_first = "CAST(b.strategy = 'best-first' AS int)"
    damped = "CASE WHEN b.topic IS NULL THEN 1 ELSE float8 '0.02' END"  # a bare fraction is numeric, and slow
    level = f"CASE b.strategy WHEN 'depth-first' THEN 1 WHEN 'breadth-first' THEN -1 ELSE -{damped} END"
    return {
        "depth": f"{level} * {row}.depth",
        "link_score": f"{best_first} * {damped} * 0.5 * ln({row}.merit[1]) / ln(2)",
        "seed_weight": f"{best_first} * {damped} * ln({row}.merit[2]) / ln(2)",
        "topic": f"{best_first} * {TOPIC_POINTS} * {row}.merit[3]",
        "news": f"CASE WHEN b.topic IS NULL THEN 1000 ELSE 2 END * {row}.merit[6]",
        "scorer": f"{best_first} * {row}.merit[5]",
    }


def seed_weight(given: float | None) -> float:
    """Within what has a logarithm and fits a real."""
    return 1.0 if given is None else min(max(given, 1e-9), 1e30)


def rank_of(row: str) -> str:
    return f"-({' + '.join(parts(row).values())})"


_ADOPT = text("""
    UPDATE batches SET strategy = :strategy WHERE strategy <> :strategy AND (:all OR id = ANY(:batches)) RETURNING id
""")
_RANK_AGAIN = text(f"""
    UPDATE frontier f SET rank = {rank_of("f")} + {RETRY_POINTS} * f.tries
    FROM batches b WHERE b.id = f.batch_id AND b.id = :batch AND f.kind NOT IN {LISTING_KINDS}
""")
_AWAKE_LANES = text("SELECT host_id, batch_id, kind, 0 FROM lanes WHERE batch_id = :batch AND ready_at IS NOT NULL")


def follow_strategy(connection: Connection, batches: Sequence[int] | None, strategy: str) -> None:
    """Ranks anew the batches that were ranked by another strategy."""
    for batch in connection.scalars(_ADOPT, batch_filter(batches) | {"strategy": strategy}).all():
        connection.execute(_RANK_AGAIN, {"batch": batch})
        wake(connection, connection.execute(_AWAKE_LANES, {"batch": batch}).all())
