"""What users decide about single hosts."""

from sqlalchemy import Connection, text

from longline.core.urls.keys import host_id
from longline.pipeline.frontier.admission import add_hosts

_SET_HEAD_FIRST = text("UPDATE hosts SET head_first = :on WHERE id = :host")


def set_head_first(connection: Connection, host: str, on: bool) -> None:
    add_hosts(connection, [(host_id(host), f"http://{host}/")])
    connection.execute(_SET_HEAD_FIRST, {"host": host_id(host), "on": on})
