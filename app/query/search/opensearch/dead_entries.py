"""Has OpenSearch take every deleted entry out of an index's files."""

from typing import Any

from longline.query.search.engine import Busy, Unwritable
from longline.query.search.opensearch.client import Client


def drop_dead_entries(client: Client, name: str) -> None:
    """Raises `Busy` until that is done, and must be asked again. Nothing may be written meanwhile.

    OpenSearch keeps a deleted entry, even through a merge, while a copy of its shard holds a lease on that operation.
    It moves the leases on every 30 seconds, and cannot be asked to do so sooner.
    """
    client.ask("POST", f"/{name}/_refresh")
    client.ask("POST", f"/{name}/_flush?force=true")  # empties the log of writes, which has whole texts
    stats = client.ask("GET", f"/{name}/_stats?level=shards")
    shards = stats["indices"].get(name, {}).get("shards", {})
    copies = [copy for shard in shards.values() for copy in shard]
    if stats["_shards"]["failed"] or not copies:
        raise Unwritable(f"{client} cannot reach all of the index's shards")
    if not any(copy["docs"]["deleted"] or copy["translog"]["operations"] for copy in copies):
        client.ask("POST", f"/{name}/_flush?force=true")  # a merge may have ended since the first
        return
    if not any(map(_is_leased, copies)) and not any(copy["merges"]["current"] for copy in copies):
        client.ask("POST", f"/{name}/_forcemerge?only_expunge_deletes=true&wait_for_completion=false")
    raise Busy(f"{client} is erasing purged pages from its files")


def _is_leased(copy: dict[str, Any]) -> bool:
    return any(
        lease["retaining_seq_no"] <= copy["seq_no"]["max_seq_no"] for lease in copy["retention_leases"]["leases"]
    )
