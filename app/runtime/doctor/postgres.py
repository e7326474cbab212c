"""The checks of PostgreSQL. They only read."""

from contextlib import closing
from functools import partial

from sqlalchemy import Engine, text

from longline.core.errors import LonglineError
from longline.core.settings.database_address import database_address
from longline.runtime.doctor.report import Doubt, Skipped
from longline.runtime.private_servers.binaries import OLDEST_POSTGRES
from longline.state.db import schema
from longline.state.db.pooler import is_pooled, require_own_session
from longline.state.db.sessions import SCHEMA, connect, overruled_options

_FEWEST_CONNECTIONS = 30  # for `up` on a small machine
_STATE = text("""
    SELECT current_setting('transaction_read_only') = 'on' AS read_only, current_setting('fsync') = 'on' AS syncs,
           least(CAST(current_setting('max_connections') AS integer),
                 (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = session_user AND NOT rolsuper),
                 (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())) AS connections
""")
_PRIVILEGES = text(f"""
    WITH tables AS (SELECT c.* FROM pg_class c WHERE relnamespace = to_regnamespace('{SCHEMA}') AND relkind = 'r')
    SELECT quote_ident(current_user) AS role, quote_ident(current_database()) AS database,
           has_database_privilege(current_database(), 'CREATE') AS may_create,
           has_database_privilege(current_database(), 'TEMP') AS has_temp,
           has_schema_privilege(to_regnamespace('{SCHEMA}'), 'USAGE') AS may_enter,
           has_schema_privilege(to_regnamespace('{SCHEMA}'), 'CREATE') AS may_add,
           (SELECT bool_and(pg_has_role(relowner, 'USAGE')) FROM tables) AS owns,
           (SELECT bool_and(has_table_privilege(oid, kind))
            FROM tables, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) kind) AS may_write,
           (SELECT bool_and(has_sequence_privilege(seqrelid, 'USAGE'))
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
            WHERE relnamespace = to_regnamespace('{SCHEMA}')) AS may_count
""")


def version(url: str) -> str:
    with closing(connect(url)) as session:
        major, minor = divmod(session.server_version, 10_000)
    found = f"PostgreSQL {major}.{minor} at {database_address(url).label}"
    if major < OLDEST_POSTGRES:
        raise LonglineError(f"{found}: upgrade it to {OLDEST_POSTGRES} or newer")
    if overruled := overruled_options(url):
        raise Doubt(f"{found}; Longline overrules {', '.join(overruled)} in the URL's options")
    return found


def pooler(url: str) -> str:
    with closing(connect(url)) as session:
        if not is_pooled(session):
            return "none"
        require_own_session(session, partial(connect, url))
    return "in session mode"


def database(engine: Engine) -> str:
    with engine.connect() as connection:
        schema.require_unicode(connection)
        state = connection.execute(_STATE).one()
    if state.read_only:
        raise LonglineError("it is read-only: to crawl, database_url must lead to the primary")
    if not state.syncs:
        raise Doubt("fsync is off, so a crash of its machine can ruin the corpus")
    if state.connections < _FEWEST_CONNECTIONS:
        raise Doubt(f"it allows {state.connections} connections, and one machine's workers may need more")
    return f"it can write, and allows {state.connections} connections"


def privileges(engine: Engine) -> str:
    with engine.connect() as connection:
        has = connection.execute(_PRIVILEGES).one()
    is_empty = has.owns is None
    needed = {
        f"CREATE ON DATABASE {has.database}": has.may_enter is None and not has.may_create,
        f"USAGE ON SCHEMA {SCHEMA}": has.may_enter is False,
        f"CREATE ON SCHEMA {SCHEMA}": is_empty and has.may_add is False,
        f"SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {SCHEMA}": has.may_write is False,
        f"USAGE ON ALL SEQUENCES IN SCHEMA {SCHEMA}": has.may_count is False,
    }
    if missing := [f"GRANT {what} TO {has.role}" for what, lacks in needed.items() if lacks]:
        raise LonglineError(f"Longline needs: {'; '.join(missing)}")
    if not has.has_temp:
        raise Doubt(f"`verify` needs: GRANT TEMPORARY ON DATABASE {has.database} TO {has.role}")
    if not (is_empty or has.owns):
        return f"{has.role} may crawl; `migrate` needs the tables' owner"
    return f"{has.role} has all that Longline needs"


def revision(engine: Engine) -> str:
    with engine.connect() as connection:
        found = schema.revision_of(connection)
    if found is None:
        raise Skipped("there is no corpus yet: `longline migrate` creates one")
    schema.require_current(found)
    return f"{found}, the latest"
