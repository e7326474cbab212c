"""Turns a visit's outcomes into links for its batch, and works out what each page hands on to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from longline.core.outcomes import Merit, Outcome
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.pipeline.frontier.link_rules import WEAK, Link
from longline.pipeline.policies.topic import ON_TOPIC, read_topic

_DAMPING = 0.85
_LEAST_CASH = 1e-30  # PostgreSQL's real holds little less
_NEVER = WEAK + 1


@dataclass(slots=True)
class Followed:
    cash: dict[str, float] = field(default_factory=dict)  # that each linked URL gets from the whole visit
    topics: dict[str, tuple[float, float]] = field(default_factory=dict)  # its best link's score, and least detour
    links: list[Link] = field(default_factory=list)  # the best link to each URL, unless one as good has been seen


def follow(outcomes: Sequence[Outcome], seen: dict[str, int], settings: Settings, fresh: bool) -> Followed:
    """`fresh` says that whatever is new here is news."""
    followed = Followed()
    cash, topics = followed.cash, followed.topics
    for outcome in outcomes:
        share = max(_DAMPING * outcome.target.merit.cash / max(len(outcome.links), 1), _LEAST_CASH)
        for link_id in outcome.links:
            cash[link_id] = cash.get(link_id, 0.0) + share
        if outcome.target.topic:
            _score_topics(outcome, outcome.target.topic, topics)
    too_far = {link_id for link_id, (_, detour) in topics.items() if detour > settings.topic_detour}

    best: dict[str, Link] = {}
    worths: dict[str, int] = {}
    for outcome in outcomes:
        target = outcome.target
        if outcome.location:
            hop = Link(
                url_id(outcome.location), outcome.location, target.depth, target.id, target.hops + 1, None, target.merit
            )
            if hop.depth < min(seen.get(hop.id, WEAK), worths.get(hop.id, WEAK)):
                best[hop.id], worths[hop.id] = hop, hop.depth
        for links, kind in ((outcome.links, None), (outcome.nofollow, "nofollow")):
            for link_id, url in links.items():
                weak = kind or ("off_topic" if link_id in too_far else None)
                worth = WEAK if weak else target.depth + 1
                if worth < seen.get(link_id, _NEVER) and worth < worths.get(link_id, _NEVER):
                    merit = Merit(
                        cash.get(link_id, _LEAST_CASH),
                        target.merit.weight,
                        *topics.get(link_id, (0.0, 0)),
                        0.0,
                        float(fresh),
                    )
                    anchor = outcome.anchors.get(link_id)
                    best[link_id] = Link(link_id, url, target.depth + 1, target.id, 0, weak, merit, anchor)
                    worths[link_id] = worth
                elif link_id in best and not weak and len(url) < len(best[link_id].url):
                    best[link_id] = replace(best[link_id], url=url)
    followed.links = list(best.values())
    return followed


def _score_topics(outcome: Outcome, words: str, topics: dict[str, tuple[float, float]]) -> None:
    """A seed is taken on trust: it is no step of a detour. Nor is a link that names the topic."""
    topic, target, page = read_topic(words), outcome.target, outcome.topic_score or 0.0
    steps = 0 if page >= ON_TOPIC or target.depth == 0 else target.merit.detour + 1
    for link_id, url in outcome.links.items():
        score = round(topic.score_link(url, outcome.anchors.get(link_id), page, target.merit.topic / 2), 4)
        old_score, old_steps = topics.get(link_id, (0.0, steps))
        topics[link_id] = max(score, old_score), min(0 if score >= ON_TOPIC else steps, old_steps)
