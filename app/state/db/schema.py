"""Creates and upgrades the schema, and tells whether it matches this release."""

from importlib.resources import files

from sqlalchemy import Connection, Engine, text

from longline.core.errors import LonglineError
from longline.state.db.locks import MIGRATION_LOCK, take_lock
from longline.state.db.sessions import SCHEMA

REVISION = "0034"


def revision_of(connection: Connection) -> str | None:
    if connection.scalar(text(f"SELECT to_regclass('{SCHEMA}.alembic_version')")) is None:
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision


def require_current(revision: str) -> None:
    if revision > REVISION:
        raise LonglineError(f"this corpus has schema {revision}, from a newer Longline than this one: upgrade Longline")
    if revision < REVISION:
        raise LonglineError(f"this corpus has schema {revision} and Longline needs {REVISION}: run `longline migrate`")


def require_unicode(connection: Connection) -> None:
    encoding = connection.scalar(text("SHOW server_encoding"))
    if encoding not in ("UTF8", "SQL_ASCII"):
        raise LonglineError(f"the database's encoding is {encoding}, which cannot hold all text: it must be UTF8")


def migrate(engine: Engine) -> None:
    """Brings the schema up to date in one transaction; safe to run twice at once."""
    from alembic import command, config  # slow to import, and rarely needed

    with engine.begin() as connection:
        take_lock(connection, MIGRATION_LOCK)
        require_unicode(connection)
        require_current(max(revision_of(connection) or REVISION, REVISION))
        if connection.scalar(text(f"SELECT to_regnamespace('{SCHEMA}')")) is None:
            connection.execute(text(f"CREATE SCHEMA {SCHEMA}"))
        options = config.Config(attributes={"connection": connection})
        options.set_main_option("script_location", str(files("longline.migrations")).replace("%", "%%"))
        command.upgrade(options, "head")
