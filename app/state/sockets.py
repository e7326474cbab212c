"""Ends a wait for a server that will never answer."""

import socket
from contextlib import suppress


def break_off(descriptor: int) -> None:
    """From any thread. The socket's owner sees the connection end, and closes it as usual."""
    with suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
