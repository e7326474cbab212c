"""A page's bands come in two groups, each salted with a name: pages that share a band share its group's key."""

from longline.content.fingerprints.minhash import BANDS, group_keys
from longline.core.parse_results import Signature

_HALF = BANDS // 2


def groups_of(page: Signature) -> dict[int, list[int]]:
    """By key. The first band, which is the content hash's, is in neither."""
    if not page.sketch:
        return {}
    halves = page.bands[1 : 1 + _HALF], page.bands[1 + _HALF :]
    return {key: half for key, half in zip(group_keys(page.sketch), halves, strict=True) if key is not None}


def spare_bands(page: Signature) -> list[int]:
    """These get no row of their own. A copy with the same title has six more bands by which it is found."""
    return page.bands[1 + _HALF // 2 : 1 + _HALF]


def lacks_a_group(page: Signature) -> bool:
    return page.sketch is not None and None in group_keys(page.sketch)
