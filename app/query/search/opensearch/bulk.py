"""Writes entries in bulk. One request is on its way while the next is filled, and each item's answer is checked."""

import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import msgspec

from longline.core.urls.keys import short_id
from longline.query.search import labels
from longline.query.search.engine import LABELS, Entry, Unwritable
from longline.query.search.opensearch import client
from longline.query.search.opensearch.client import Client, Refused, cause_in
from longline.query.search.opensearch.queries import EMPTY_FIELDS, GROUP, PAGE, WEIGHT

log = logging.getLogger("longline")

MOST_BYTES = 2_000_000


class _Item(NamedTuple):
    id: str
    lines: bytes
    is_entry: bool  # which may give way to a mark that it was refused


class Bulk:
    """Every write has `version`, and OpenSearch takes none that is older than the page's last.

    So a request may come twice, or after those of a later step, and do no harm.
    """

    def __init__(self, client: Client, alias: str, version: int) -> None:
        self._client, self._version = client, version
        # Without require_alias, a late request would bring a deleted index back, where no purge would find it.
        self._path = f"/{alias}/_bulk?require_alias=true&timeout=20s&filter_path=items.*.status,items.*.error"
        self._items: list[_Item] = []
        self._size = 0
        self._sender = ThreadPoolExecutor(1)
        self._sending: Future[None] | None = None

    def write(self, entry: Entry) -> None:
        words = EMPTY_FIELDS | {field: tokens for field, tokens in entry.fields.items() if tokens}
        fields = {**words, LABELS: entry.labels, PAGE: entry.page, GROUP: entry.group, WEIGHT: entry.weight}
        self._add(self._item(entry.page, fields, is_entry=True))

    def put(self, id: str, fields: dict[str, Any] | None) -> None:
        """None deletes it."""
        self._add(self._item(id, fields))

    def flush(self) -> None:
        """Returns once OpenSearch has taken all."""
        self._hand_over()
        self._wait()

    def close(self) -> None:
        self._sender.shutdown()  # no request may outlast the turn

    def _item(self, id: str, fields: dict[str, Any] | None, is_entry: bool = False) -> _Item:
        target = {"_id": id, "version": self._version, "version_type": "external_gte"}
        lines = [{"delete": target}] if fields is None else [{"index": target}, fields]
        return _Item(id, msgspec.json.Encoder().encode_lines(lines), is_entry)

    def _add(self, item: _Item) -> None:
        if self._size + len(item.lines) > MOST_BYTES:
            self._hand_over()
        self._items.append(item)
        self._size += len(item.lines)

    def _hand_over(self) -> None:
        self._wait()
        if items := self._items:
            self._items, self._size = [], 0
            self._sending = self._sender.submit(self._send, items)

    def _wait(self) -> None:
        if self._sending:
            self._sending.result()

    def _send(self, items: Sequence[_Item]) -> None:
        """What is refused for now is sent again. If that lasts, the step fails, and the cursor stays behind it."""
        for pause in (0, *client.PAUSES):
            time.sleep(pause)
            answers = zip(items, self._answers(items), strict=True)
            refused = [(item, answer) for item, answer in answers if "error" in answer]
            if not refused:
                return
            items = [self._to_send_again(item, answer) for item, answer in refused]
        raise self._unwritable(refused[0][1])

    def _answers(self, items: Sequence[_Item]) -> list[dict[str, Any]]:
        try:
            reply = self._client.ask("POST", self._path, b"".join(item.lines for item in items))
        except Refused as error:
            if error.status != 413:
                raise Unwritable(str(error)) from None
            if len(items) == 1:
                return [{"status": 413, "error": "larger than it takes in one request"}]
            return self._answers(items[: len(items) // 2]) + self._answers(items[len(items) // 2 :])
        return [answer for item in reply["items"] for answer in item.values()]

    def _to_send_again(self, item: _Item, answer: dict[str, Any]) -> _Item:
        if answer["status"] == 429 or answer["status"] >= 500:
            return item
        if answer["status"] not in (400, 413) or not item.is_entry:
            raise self._unwritable(answer)
        # One page must not hold up all that follow it. The mark takes its old words out, and has it tried again.
        log.warning("%s refuses the page %s: %s", self._client, short_id(item.id), cause_in(answer["error"]))
        return self._item(item.id, {LABELS: [labels.REFUSED], PAGE: item.id, GROUP: item.id, WEIGHT: 1})

    def _unwritable(self, answer: dict[str, Any]) -> Unwritable:
        if answer["status"] == 409:
            return Unwritable(f"another process has written to {self._client} out of turn")
        return Unwritable(f"{self._client} refuses a write with {answer['status']}: {cause_in(answer['error'])}")
