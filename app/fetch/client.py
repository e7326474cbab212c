"""The public path of the HTTP client."""

from longline.net.client import Client, FetchError, HttpOptions, Response

__all__ = ["Client", "FetchError", "HttpOptions", "Response"]
