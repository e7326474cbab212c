"""Whether a version was read otherwise than it would be today. Whoever only asks that need not load the parser."""

from longline.core.settings.model import Settings
from longline.core.settings.recipe import recipe_for
from longline.plugins.active import readers_stamp


def is_outdated(recipe: str | None, read_by: str | None, host: str, settings: Settings) -> bool:
    return recipe != recipe_for(settings, host).as_stored or read_by != readers_stamp(settings)
