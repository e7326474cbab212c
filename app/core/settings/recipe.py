"""How a page's bytes become a document. Each version keeps its recipe, so that an outdated reading can be found."""

from functools import lru_cache

import msgspec
from msgspec import Struct

from longline.core.settings.controls import patterns_of
from longline.core.settings.model import Settings
from longline.core.settings.site_rules import NO_SITE_RULES, SiteRules, read_site_rules

EDITION = 3  # raise it when the same bytes and settings come to give another text, or other folds


class Recipe(Struct, frozen=True, omit_defaults=True):
    edition: int
    extractor: str = "fast"
    rules: SiteRules = NO_SITE_RULES
    folding: float | None = None  # the threshold for near duplicates if one is set, and 0 if they are not folded

    @property
    def as_stored(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()

    def has_other_choices(self, stored: str | None) -> bool:
        """Whether a user has changed anything since. A new edition alone is no cause to download a corpus again."""
        return msgspec.structs.replace(read_recipe(stored), edition=self.edition) != self


# The settings that a recipe, or the stamp of the plug-ins, rests on.
SHAPING_KEYS = ("extractor", "hosts", "near_duplicates", "near_duplicate_threshold", "handlers", "extractors")


def shaping_values(settings: Settings) -> str:
    """For comparing those of two processes."""
    return msgspec.json.encode([getattr(settings, key) for key in SHAPING_KEYS], order="deterministic").decode()


def recipe_for(settings: Settings, host: str, own: SiteRules | None = None) -> Recipe:
    """The nearest pattern wins, and for one pattern `hosts set` wins over the setting `hosts`.

    `own` stands in for what `hosts set` has given the host itself.
    """
    rules, stored = own or NO_SITE_RULES, settings.controls.rules
    for pattern in patterns_of(host) if stored or settings.hosts else ():
        if pattern in stored and (own is None or pattern != host):
            rules = rules.over(read_site_rules(stored[pattern].site_rules))
        rules = rules.over(settings.hosts.get(pattern, NO_SITE_RULES))
    folding = settings.near_duplicate_threshold if settings.near_duplicates else 0.0
    return Recipe(EDITION, settings.extractor, NO_SITE_RULES if rules == NO_SITE_RULES else rules, folding)


@lru_cache(maxsize=256)
def read_recipe(stored: str | None) -> Recipe:
    """Release 1 kept none."""
    return msgspec.json.decode(stored, type=Recipe) if stored else Recipe(1)
