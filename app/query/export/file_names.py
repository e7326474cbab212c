"""File names for pages that are safe on Linux, macOS and Windows, whatever the URL."""

import re
import unicodedata
from urllib.parse import unquote

from longline.core.urls.resolve import host_of, target_of

# With the id, a path within the folder stays under 150 of the 260 characters that Windows allows.
_HOST_LENGTH = 60
_WORDS_BYTES = 64

_is_device = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z)").match  # to Windows, with any extension
_PAGE_EXTENSION = re.compile(r"\.(?:[sx]?html?|php|aspx?|jsp)(?=\?|\Z)")


def folder_name(url: str) -> str:
    """Two hosts may share one. No name has an underscore but at an end."""
    name = re.sub(r"[^a-z0-9.-]", "-", host_of(url))[-_HOST_LENGTH:].strip(".-") or "host"
    # macOS shows a folder that ends in .app as a program.
    return "_" * bool(_is_device(name)) + name + "_" * name.endswith(".app")


def file_name(url: str, page_id: str, extension: str) -> str:
    """The words of the path are for people. The id keeps names apart, even where case and accents do not."""
    target = unicodedata.normalize("NFC", unquote(_PAGE_EXTENSION.sub("", target_of(url))).lower())
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in target).split()
    start = "-".join(words).encode()[:_WORDS_BYTES].decode(errors="ignore").rstrip("-")
    return f"{start or 'index'}-{page_id}{extension}"
