"""What passes between a worker and the process that runs its plug-ins: MessagePack, each message after its length."""

import struct
from typing import Any

from msgspec import Struct, msgpack

from longline.core.settings.plugin_names import Kind

LENGTH = struct.Struct("!I")


class LoadRequest(Struct, frozen=True, tag=True):
    """Its answer's value is a `Description`."""

    kind: Kind
    name: str
    deadline: float
    folders: list[str]  # to import from, if all else fails


class CallRequest(Struct, frozen=True, tag=True):
    """Each argument gets an answer as soon as there is one, so that a crash is blamed on the right one."""

    kind: Kind
    name: str
    deadline: float
    arguments: list[dict[str, Any]]


class PluginAnswer(Struct, frozen=True, array_like=True):
    value: Any = None
    fault: str | None = None  # what went wrong, such as "KeyError: 'price'" or "returned NaN, …"
    raised: bool = False  # the fault is an exception of the plug-in's own
    trace: str | None = None


class Description(Struct, frozen=True):
    digest: str  # of its source file
    media_types: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()


def framed(message: LoadRequest | CallRequest | PluginAnswer) -> bytes:
    data = msgpack.encode(message)
    return LENGTH.pack(len(data)) + data
