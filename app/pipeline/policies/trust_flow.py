"""How trust flows from the seeds' domains along the links between domains."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

TRUST_A_LINK = 8.0  # made by a link from a seed's domain
_HANDED_ON = 0.5
_FULL_WEIGHT = 8.0  # a domain with fewer outward links than this hands on less: one stray link is no endorsement
_STEPS = 40  # each halves what is still moving


def kept_trust(
    sources: Sequence[int] | None, targets: Sequence[int], weights: Sequence[float], seeds: Sequence[int]
) -> dict[int, float]:
    """For each domain but the seeds'. The sum never exceeds what the seeds' links made."""
    if not sources:
        return {}
    ids, numbers = np.unique(np.array([sources, targets], np.int64).ravel(), return_inverse=True)
    source, target = numbers.reshape(2, -1)
    is_seed = np.isin(ids, seeds)
    weight = np.array(weights) * ~is_seed[target]  # seeds need none
    made = np.bincount(target, weight * is_seed[source] * TRUST_A_LINK, len(ids))
    total = np.bincount(source, weight, len(ids))
    share = _HANDED_ON * weight / np.maximum(total, _FULL_WEIGHT)[source] * ~is_seed[source]
    flow = csr_array((share, (target, source)), shape=(len(ids), len(ids)))
    reached = made
    for _ in range(_STEPS):
        reached = made + flow @ reached
    kept = reached * (1 - np.bincount(source, share, len(ids)))
    return dict(zip(ids[~is_seed].tolist(), kept[~is_seed].tolist(), strict=True))
