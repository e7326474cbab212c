"""One host of the test web: its routes and its log."""

from collections.abc import Callable
from dataclasses import dataclass, field

from longline.testweb.log import LogEntry, shortest_gap
from longline.testweb.messages import HTML_TYPE, Reply, Request

Responder = Reply | Callable[[Request], Reply]

NOT_FOUND = Reply(b"<!doctype html><title>Not found</title><h1>Not found</h1>\n", 404, [HTML_TYPE])


@dataclass(eq=False)
class Site:
    """Made by `TestWeb.site`. Routes and latency may be changed while it serves."""

    host: str
    address: str
    port: int
    scheme: str = "http"
    latency: float = 0.0
    log: list[LogEntry] = field(default_factory=list, repr=False)
    _routes: dict[str, Responder] = field(default_factory=dict, repr=False)
    _fallback: Responder = field(default=NOT_FOUND, repr=False)

    def route(self, target: str, answer: Responder) -> None:
        """Answer this exact request target. A function runs on the server's one thread, so it must not block."""
        self._routes[target] = answer

    def fallback(self, answer: Responder) -> None:
        """Answer every target that has no route."""
        self._fallback = answer

    def reply_to(self, request: Request) -> Reply:
        answer = self._routes.get(request.target, self._fallback)
        return answer if isinstance(answer, Reply) else answer(request)

    def url(self, target: str = "/") -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}{target}"

    def routes(self) -> list[str]:
        """The targets that have a route."""
        return list(self._routes)

    def targets(self) -> list[str]:
        """The targets that were asked for, in order."""
        return [entry.target for entry in self.log]

    def shortest_gap(self) -> float:
        """Seconds between the closest two requests: negative if any overlapped, inf under two requests."""
        return shortest_gap(self.log)
