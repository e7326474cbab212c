"""A piece of a command's work, as the command and a worker hand it to each other through Redis."""

from typing import Generic, TypeVar, cast

import msgspec

from longline.pipeline.payload import LIFETIME, Payload

Order = TypeVar("Order")
Report = TypeVar("Report")


class Errand(Payload, Generic[Order, Report]):
    """If its order is gone, nobody waits for it any more."""

    task: str
    order_type: type[Order]
    report_type: type[Report]

    def put_order(self, order: Order) -> None:
        self._redis.set(self._key + "order", msgspec.msgpack.encode(order), ex=LIFETIME)

    def order(self) -> Order | None:
        packed = cast(bytes | None, self._redis.get(self._key + "order"))
        return msgspec.msgpack.decode(packed, type=self.order_type) if packed else None

    def put_report(self, report: Report) -> None:
        """The first stands, should it be delivered twice."""
        self._redis.set(self._key + "report", msgspec.msgpack.encode(report), ex=LIFETIME, nx=True)

    def report(self) -> Report | None:
        packed = cast(bytes | None, self._redis.get(self._key + "report"))
        return msgspec.msgpack.decode(packed, type=self.report_type) if packed else None

    def discard(self) -> None:
        self._redis.delete(self._key + "order", self._key + "report")
        super().discard()
