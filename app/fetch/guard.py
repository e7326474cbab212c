"""The public path of the address guard."""

from longline.net.address_guard import is_public, permitted

__all__ = ["is_public", "permitted"]
