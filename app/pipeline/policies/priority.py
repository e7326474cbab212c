"""Picks the best link to each URL that a visit found, and works out the priority features that its pages hand on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from longline.core.batch import FoundLink, PriorityFeatures
from longline.core.parse_results import LinkSource
from longline.core.reasons import Reason
from longline.core.settings.model import Settings
from longline.core.urls.keys import url_id
from longline.core.urls.resolve import host_of
from longline.pipeline.policies.topic import ON_TOPIC, read_topic

WEAK = 1 << 30  # a weak link's worth, as a depth: worse than that of any other
LEAST_OPIC = 1e-30  # PostgreSQL's real holds little less
_NEVER = WEAK + 1
_DAMPING = 0.85


@dataclass(slots=True)
class Followed:
    opic: dict[str, float] = field(default_factory=dict)  # the score that each linked URL gains from the whole visit
    topics: dict[str, tuple[float, float]] = field(default_factory=dict)  # its best score, and fewest off-topic steps
    links: list[FoundLink] = field(default_factory=list)  # the best link to each URL, unless one as good has been seen


def seed_weight(given: float | None) -> float:
    """Within what has a logarithm and fits a real."""
    return 1.0 if given is None else min(max(given, 1e-9), 1e30)


def follow(sources: Sequence[LinkSource], seen: Mapping[str, int], settings: Settings, news: bool) -> Followed:
    """`seen` has the depths at which URLs were admitted before. `news` says that whatever is new here is news."""
    followed = Followed()
    if settings.controls.rules:
        sources = [_as_ruled(source, settings) for source in sources]
    opic, topics = followed.opic, followed.topics
    for source in sources:
        share = max(_DAMPING * source.target.features.opic / max(len(source.outlinks.links), 1), LEAST_OPIC)
        for link_id in source.outlinks.links:
            opic[link_id] = opic.get(link_id, 0.0) + share
        if source.target.topic:
            _score_topics(source, source.target.topic, topics)
    too_far = {link_id for link_id, (_, steps) in topics.items() if steps > settings.topic_detour}

    best: dict[str, FoundLink] = {}
    worths: dict[str, int] = {}
    for source in sources:
        page, outlinks = source.target, source.outlinks
        if to := outlinks.location:
            hop = FoundLink(url_id(to), to, page.depth, page.id, page.hops + 1, None, page.features)
            if hop.depth < min(seen.get(hop.id, WEAK), worths.get(hop.id, WEAK)):
                best[hop.id], worths[hop.id] = hop, hop.depth
        for links, kind in ((outlinks.links, None), (outlinks.nofollow, Reason.NOFOLLOW)):
            for link_id, url in links.items():
                weak = kind or (Reason.OFF_TOPIC if link_id in too_far else None)
                worth = WEAK if weak else page.depth + 1
                if worth < seen.get(link_id, _NEVER) and worth < worths.get(link_id, _NEVER):
                    topic, steps = topics.get(link_id, (0.0, 0))
                    features = PriorityFeatures(
                        opic.get(link_id, LEAST_OPIC), page.features.seed_weight, topic, steps, news=float(news)
                    )
                    anchor = outlinks.anchors.get(link_id)
                    best[link_id] = FoundLink(link_id, url, page.depth + 1, page.id, 0, weak, features, anchor)
                    worths[link_id] = worth
                elif link_id in best and not weak and len(url) < len(best[link_id].url):
                    best[link_id] = replace(best[link_id], url=url)
    followed.links = list(best.values())
    return followed


def _as_ruled(source: LinkSource, settings: Settings) -> LinkSource:
    outlinks = source.outlinks
    if not (outlinks.nofollow and settings.controls.ignores(host_of(source.target.url), "nofollow")):
        return source
    return LinkSource(source.target, replace(outlinks, links=outlinks.links | outlinks.nofollow, nofollow={}))


def _score_topics(source: LinkSource, words: str, topics: dict[str, tuple[float, float]]) -> None:
    """A seed is taken on trust: it is no off-topic step. Nor is a link that names the topic."""
    topic, features, page = read_topic(words), source.target.features, source.outlinks.topic_score or 0.0
    steps = 0 if page >= ON_TOPIC or source.target.depth == 0 else features.off_topic_steps + 1
    for link_id, url in source.outlinks.links.items():
        score = round(topic.score_link(url, source.outlinks.anchors.get(link_id), page, features.topic / 2), 4)
        old_score, old_steps = topics.get(link_id, (0.0, steps))
        topics[link_id] = max(score, old_score), min(0 if score >= ON_TOPIC else steps, old_steps)
