"""A web on loopback, for tests, benchmarks and the demo: chosen pages, latency and faults, and a log of requests."""

from longline.testweb.log import LogEntry
from longline.testweb.messages import Reply, Request, html
from longline.testweb.site import Site
from longline.testweb.web import TestWeb

__all__ = ["LogEntry", "Reply", "Request", "Site", "TestWeb", "html"]
