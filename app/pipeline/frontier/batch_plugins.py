"""Keeps a batch's own plug-in that cannot be loaded from holding up the other batches."""

from functools import partial

from sqlalchemy import Engine

from longline.core.plain_text import one_line
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.plugins.active import names_plugin
from longline.plugins.runner import NotLoadable
from longline.state import batches
from longline.state.db.engine import transact


def pause_users_of(engine: Engine, settings: Settings, error: NotLoadable) -> bool:
    """False for one that the whole corpus uses: that is for the operator to mend, and pauses none."""
    if names_plugin(settings, error.name):
        return False
    with engine.connect() as connection:
        groups = batches.alike_in_settings(connection)
    for group in groups:
        for batch in group.ids if names_plugin(for_batch(settings, group.settings), error.name) else ():
            transact(engine, partial(batches.pause, batch=batch, why=one_line(str(error))))
    return True
