"""Compares what a release gave with what the present code gives, which may add but not remove or change."""

import operator


def losses(released, present, agree=operator.eq, place=""):
    """One line for each. A mapping may gain keys at any depth; a list keeps its length and order."""
    if isinstance(released, dict) and isinstance(present, dict):
        found = []
        for key, value in released.items():
            within = f"{place} > {key}" if place else key
            found += losses(value, present[key], agree, within) if key in present else [f"{within}: is gone"]
        return found
    if isinstance(released, list) and isinstance(present, list) and len(released) == len(present):
        pairs = enumerate(zip(released, present, strict=True))
        return [loss for number, pair in pairs for loss in losses(*pair, agree, f"{place}[{number}]")]
    return [] if agree(released, present) else [f"{place}: was {released!r:.400}, is {present!r:.400}"]


def assert_kept(released, present, agree=operator.eq):
    assert released, "the release gave nothing to compare with"
    found = losses(released, present, agree)
    assert not found, "\n".join(["the present code breaks with the release:", *found])
