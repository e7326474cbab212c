"""What modules, import maps and manifests load."""

import re
from collections.abc import Iterator

import msgspec

from longline.content.requisites.css import Reference
from longline.core.requisites import Role

# A guess, which a string or a comment can fool: that costs one request.
_IMPORT = re.compile(r"""\b(?:from|import)\s{0,20}\(?\s{0,20}(["'`])((?:\.{0,2}|https?:/)/[^\s"'`$]{1,2000})\1""")


class _ImportMap(msgspec.Struct):
    imports: dict[str, str] = {}
    scopes: dict[str, dict[str, str]] = {}


class _Icon(msgspec.Struct):
    src: str = ""


class _Manifest(msgspec.Struct):
    icons: list[_Icon] = []


def module_references(source: str) -> Iterator[Reference]:
    return ((found[2], Role.MODULE) for found in _IMPORT.finditer(source))


def import_map_references(source: str) -> Iterator[Reference]:
    try:
        read = msgspec.json.decode(source, type=_ImportMap)
    except (msgspec.DecodeError, RecursionError):
        return
    for names in (read.imports, *read.scopes.values()):
        yield from ((href, Role.MODULE) for href in names.values() if not href.endswith("/"))


def manifest_references(source: str) -> Iterator[Reference]:
    try:
        read = msgspec.json.decode(source, type=_Manifest)
    except (msgspec.DecodeError, RecursionError):
        return
    yield from ((icon.src, Role.MEDIA) for icon in read.icons)
