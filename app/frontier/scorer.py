"""The user's own scorer: a function that gives points to each new URL."""

import importlib
import logging
import math
import os
import runpy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from longline.errors import UsageError

log = logging.getLogger(__name__)
_MOST_POINTS = 1e9


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A URL that a batch has just found."""

    url: str
    depth: int
    anchor: str | None  # the text of the link
    batch: str


@lru_cache(maxsize=4)
def load_scorer(name: str) -> Callable[[Candidate], float]:
    place, _, function = name.rpartition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())  # last, so that it shadows nothing
    try:
        found = (runpy.run_path(place) if place.endswith(".py") else vars(importlib.import_module(place)))[function]
    except KeyError:
        raise UsageError(f"cannot load the scorer {name}: {place} has no {function}") from None
    except Exception as error:
        raise UsageError(f"cannot load the scorer {name}: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise UsageError(f"the scorer {name} is not a function")
    return found  # type: ignore[no-any-return]


def points_for(name: str, candidate: Candidate) -> float:
    """A scorer that fails costs the URL only its points."""
    scorer = load_scorer(name)
    try:
        points = float(scorer(candidate) or 0)
    except Exception as error:
        log.warning("the scorer failed on %s: %r", candidate.url, error)
        return 0.0
    return 0.0 if math.isnan(points) else round(max(-_MOST_POINTS, min(points, _MOST_POINTS)), 9)
