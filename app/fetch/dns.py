"""The public path of the DNS resolver."""

from longline.net.resolver import Resolver

__all__ = ["Resolver"]
