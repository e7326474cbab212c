import random

import pytest

from longline.pipeline.policies.trust_flow import TRUST_A_LINK, kept_trust


@pytest.mark.parametrize("seed", range(10))
def test_a_farm_holds_just_what_one_link_brought_however_it_links(seed):
    chance = random.Random(seed)
    own = {tuple(chance.sample(range(1, 50), 2)) for _ in range(chance.randrange(1, 1000))}
    links = [(0, 1, 1.0), (1, 0, 5.0), *((source, target, chance.uniform(1, 1e6)) for source, target in own)]
    kept = kept_trust(*zip(*links, strict=True), seeds=[0])
    assert sum(kept.values()) == pytest.approx(TRUST_A_LINK)
    assert min(kept.values()) >= 0


def test_trust_grows_with_the_links_that_bring_it_and_flows_on():
    kept = kept_trust([0, 0, 2], [1, 2, 3], [1, 5, 8], seeds=[0])
    assert kept == pytest.approx({1: 8, 2: 20, 3: 20})
