"""The public path of a data folder's private servers."""

from longline.runtime.private_servers.private import PrivateServers

__all__ = ["PrivateServers"]
