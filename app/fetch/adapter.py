"""The public path of the requests adapter."""

from longline.net.adapter import Adapter, exact_request, from_session

__all__ = ["Adapter", "exact_request", "from_session"]
