"""A folder of text or Markdown files, one a page, with an index of them."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from longline.core.errors import LonglineError
from longline.core.plain_text import plain
from longline.query.documents import Document
from longline.query.export.columns import Column, Row, row_from
from longline.query.export.destination import partial_name
from longline.query.export.file_names import file_name, folder_name
from longline.query.export.jsonl import json_line, json_text

INDEX_NAME = "longline_index.jsonl"
USUAL_FIELDS = ("id", "url", "title", "language", "published_at", "fetched_at")

_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
# A renderer that knows no front matter reads it as Markdown. YAML refuses the last two.
_MARKUP = re.compile("[<\\[`*~{\ufffe\uffff]")


@dataclass(frozen=True, slots=True)
class PageFile:
    folder: str
    name: str
    content: bytes
    row: Row


def text_file(columns: Sequence[Column], document: Document) -> PageFile:
    return _page_file(document, ".txt", plain(document.text), row_from(document, columns))


def markdown_file(columns: Sequence[Column], document: Document) -> PageFile:
    row = row_from(document, columns)
    facts = "".join(f"{name}: {_as_yaml(value)}\n" for name, value in row.items() if value is not None)
    return _page_file(document, ".md", (facts and f"---\n{facts}---\n\n") + document.markdown, row)


def write_folder(pages: Iterable[PageFile], path: Path) -> int:
    """Replaces only files of the same pages and the index, deletes nothing, and follows no link within the folder."""
    count, place = 0, path
    try:
        path.mkdir(exist_ok=True)
        with _folder(os.open(path, os.O_RDONLY | os.O_DIRECTORY)) as root, _file_in(root, INDEX_NAME) as index:
            for page in pages:
                place = path / page.folder / page.name
                with _subfolder(root, page.folder) as folder, _file_in(folder, page.name) as file:
                    file.write(page.content)
                index.write(json_line({"path": f"{page.folder}/{page.name}"} | page.row))
                count, place = count + 1, path
    except OSError as error:
        raise LonglineError(f"cannot write {place}: {error.strerror or error}") from None
    return count


def _page_file(document: Document, extension: str, content: str, row: Row) -> PageFile:
    name = file_name(document.url, document.id, extension)
    return PageFile(folder_name(document.url), name, f"{content}\n".encode(), row)


def _as_yaml(value: object) -> str:
    """JSON is YAML too."""
    escape = partial(_MARKUP.sub, lambda found: f"\\u{ord(found[0]):04x}")
    return _STRING.sub(lambda found: escape(found[0]), json_text(value))


@contextmanager
def _folder(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _subfolder(root: int, name: str) -> Iterator[int]:
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=root)
    if not stat.S_ISDIR(os.lstat(name, dir_fd=root).st_mode):
        raise OSError(f"{name} is a file or a link, where a folder must go")
    with _folder(os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=root)) as folder:
        yield folder


@contextmanager
def _file_in(folder: int, name: str) -> Iterator[IO[bytes]]:
    with suppress(FileNotFoundError):
        if not stat.S_ISREG(os.lstat(name, dir_fd=folder).st_mode):
            raise OSError(f"{name} is a folder or a link, where a file must go")
    unfinished = partial_name()
    try:
        with open(unfinished, "xb", opener=partial(os.open, mode=0o666, dir_fd=folder)) as file:
            yield file
        os.replace(unfinished, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(unfinished, dir_fd=folder)
        raise
