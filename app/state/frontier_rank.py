"""A URL's priority, as SQL: points for each part, whose sum, negated, is its rank in the frontier."""

from longline.core.batch import PriorityFeatures

TOPIC_POINTS = 20
RETRY_POINTS = 2  # lost with each try, so that a bad stretch of URLs cannot hold up a host's good ones
_DEFAULTS = PriorityFeatures()


def feature(row: str, name: str) -> str:
    """One of the PriorityFeatures of a row."""
    place, default = PriorityFeatures._fields.index(name) + 1, PriorityFeatures._field_defaults[name]
    return f"coalesce({row}.merit[{place}], real '{default}')"


def as_stored(features: PriorityFeatures) -> tuple[float, ...]:
    """Without the defaults at its end."""
    count = len(features)
    while count and features[count - 1] == _DEFAULTS[count - 1]:
        count -= 1
    return features[:count]


def features_with(row: str, **changed: str) -> str:
    """The PriorityFeatures of a row, with expressions in place of some."""
    assert changed.keys() <= set(PriorityFeatures._fields)
    return f"ARRAY[{', '.join(changed.get(name) or feature(row, name) for name in PriorityFeatures._fields)}]"


def priority_parts(row: str) -> dict[str, str]:
    """For a row with `depth` and `merit`, and its batch as `b`. Beside a topic, depth and links only break ties."""
    best_first = "CAST(b.strategy = 'best-first' AS int)"
    damped = "CASE WHEN b.topic IS NULL THEN 1 ELSE float8 '0.02' END"  # a bare fraction is numeric, and slow
    level = f"CASE b.strategy WHEN 'depth-first' THEN 1 WHEN 'breadth-first' THEN -1 ELSE -{damped} END"
    return {
        "depth": f"{level} * {row}.depth",
        "link_score": f"{best_first} * {damped} * 0.5 * ln({feature(row, 'opic')}) / ln(2)",
        "seed_weight": f"{best_first} * {damped} * ln({feature(row, 'seed_weight')}) / ln(2)",
        "topic": f"{best_first} * {TOPIC_POINTS} * {feature(row, 'topic')}",
        "news": f"CASE WHEN b.topic IS NULL THEN 1000 ELSE 2 END * {feature(row, 'news')}",
        "scorer": f"{best_first} * {feature(row, 'scorer_points')}",
    }


def rank_of(row: str) -> str:
    return f"-({' + '.join(priority_parts(row).values())})"
