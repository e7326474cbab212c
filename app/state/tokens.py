"""Owns `tokens` and `console_sessions`. Of each secret only the hash is kept."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, text

from longline.core.errors import LonglineError, NotFound, UsageError
from longline.core.plain_text import one_line

ROLES = ("read", "write")
SESSION_SECONDS = 14 * 86_400

_COLUMNS = "t.name, t.role, t.created_at"
_IS_VALID = "coalesce(t.expires_at > now(), true)"
_FORGET_EXPIRED = text(
    "DELETE FROM tokens WHERE expires_at < now() - interval '7 days' OR (name = :name AND expires_at < now())"
)
_ADD = text("""
    INSERT INTO tokens (digest, name, role, expires_at)
    VALUES (:digest, :name, :role, now() + make_interval(secs => :lifetime)) ON CONFLICT (name) DO NOTHING
""")
_RENEW = text("UPDATE tokens SET expires_at = now() + make_interval(secs => :lifetime) WHERE name = :name")
_REMOVE = text("DELETE FROM tokens WHERE name = :name")
_LIST = text(f"SELECT {_COLUMNS} FROM tokens t WHERE {_IS_VALID} ORDER BY t.name")
_FIND = text(f"SELECT {_COLUMNS} FROM tokens t WHERE digest = :digest AND {_IS_VALID}")
_OPEN_SESSION = text(f"""
    WITH expired AS (DELETE FROM console_sessions WHERE expires_at < now())
    INSERT INTO console_sessions SELECT :session, digest, now() + interval '{SESSION_SECONDS} s'
    FROM tokens t WHERE digest = :digest AND {_IS_VALID} FOR KEY SHARE
""")
_OF_SESSION = text(f"""
    SELECT {_COLUMNS} FROM console_sessions s JOIN tokens t ON t.digest = s.token
    WHERE s.digest = :digest AND s.expires_at > now() AND {_IS_VALID}
""")
_END_SESSION = text("DELETE FROM console_sessions WHERE digest = :digest")


@dataclass(frozen=True)
class Token:
    name: str
    role: str
    created_at: datetime


def check(name: str, role: str) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.@ -]{0,63}(?<! )", name):
        shown = one_line(repr(name), 80)
        raise UsageError(f"bad name {shown} for a token: use up to 64 letters, digits, spaces and the signs . @ - _")
    if role not in ROLES:
        raise UsageError(f"unknown role {one_line(repr(role), 80)}: choose {' or '.join(ROLES)}")


def add(connection: Connection, name: str, role: str, lifetime: float | None = None) -> str:
    """The secret, which cannot be had again."""
    check(name, role)
    secret = f"longline_{secrets.token_hex(24)}"
    connection.execute(_FORGET_EXPIRED, {"name": name})
    row = {"digest": _digest(secret), "name": name, "role": role, "lifetime": lifetime}
    if not connection.execute(_ADD, row).rowcount:
        raise LonglineError(f"there is a token named {name!r}: choose another name, or `longline tokens remove` it")
    return secret


def renew(connection: Connection, name: str, lifetime: float) -> None:
    connection.execute(_RENEW, {"name": name, "lifetime": lifetime})


def remove(connection: Connection, name: str) -> None:
    """Browsers that signed in with it are signed out."""
    if not connection.execute(_REMOVE, {"name": one_line(name)}).rowcount:
        raise NotFound(f"there is no token named {name!r}: `longline tokens list` shows them")


def listed(connection: Connection) -> list[Token]:
    return [Token(*row) for row in connection.execute(_LIST)]


def find(connection: Connection, secret: str) -> Token | None:
    row = connection.execute(_FIND, {"digest": _digest(secret)}).first()
    return Token(*row) if row else None


def open_session(connection: Connection, secret: str) -> str | None:
    """The value of a browser's cookie, if the token is valid."""
    session = secrets.token_urlsafe(32)
    opened = connection.execute(_OPEN_SESSION, {"session": _digest(session), "digest": _digest(secret)}).rowcount
    return session if opened else None


def of_session(connection: Connection, session: str) -> Token | None:
    row = connection.execute(_OF_SESSION, {"digest": _digest(session)}).first()
    return Token(*row) if row else None


def end_session(connection: Connection, session: str) -> None:
    connection.execute(_END_SESSION, {"digest": _digest(session)})


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.strip().encode(errors="replace")).digest()
