"""Documents: the live pages of a corpus, with their text and HTML read from the WARC files on demand."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, Engine, Row, text

from longline.core.settings.recipe import read_recipe
from longline.core.settings.site_rules import SiteRules
from longline.core.settings.storage_location import StorageLocation
from longline.core.urls.keys import short_id
from longline.core.urls.resolve import host_of
from longline.plugins.stand_in import stand_in_html
from longline.query.chunks import USUAL_CHUNK_SIZE, Chunk, checked_chunk_size, chunks_of
from longline.query.damage import Damage
from longline.query.document_cache import CachedParts, DocumentCache
from longline.query.document_choice import ALL_DOCUMENTS, IS_LISTED, DocumentChoice
from longline.query.document_sql import DOCUMENTS, chosen_sql
from longline.state.db.engine import as_array, as_json, stream
from longline.state.warc.record_format import decoded_response
from longline.state.warc.stored_records import Removed, Stored, places_of

if TYPE_CHECKING:
    from turbohtml import Element

    from longline.content.structured_data import Declared

T = TypeVar("T")

log = logging.getLogger("longline")


@dataclass(frozen=True, kw_only=True)
class Document:
    id: str
    url: str
    host: str
    status: int
    fetched_at: datetime
    title: str | None
    description: str | None
    published_at: str | None
    language: str | None
    canonical_url: str | None
    content_hash: str
    depth: int
    batches: list[str]
    pagerank: float | None = field(compare=False)
    topic_score: float | None
    duplicate_of: str | None
    similar_to: str | None = None  # an earlier document with nearly the same text
    media_type: str = "text/html"
    fields: dict[str, Any] = field(default_factory=dict, hash=False)  # from site rules and plug-ins
    _stored: Stored = field(repr=False, compare=False)
    _upset_parser: bool = field(default=False, repr=False, compare=False)
    _recipe: str | None = field(default=None, repr=False, compare=False)
    _cached: CachedParts | None = field(default=None, repr=False, compare=False)

    @cached_property
    def text(self) -> str:
        """The main text, with a blank line between paragraphs."""
        return self._part("text", lambda: self._stored.read("text")).decode()

    @property
    def body(self) -> bytes:
        """The page's bytes, decompressed."""
        return self._part("body", self._read_body)

    @property
    def rendered(self) -> bool:
        """Whether `html` and `text` are what its scripts made of `body`."""
        return "dom" in self._stored.places

    @cached_property
    def html(self) -> str:
        if self.rendered:
            return self._stored.read("dom").decode()
        if self.media_type != "text/html":
            return stand_in_html(self.title, self.text, self.language)
        from longline.content.html.charset import html_of  # loads the HTML parser

        return html_of(self.body, self._stored.charset)

    @cached_property
    def markdown(self) -> str:
        """The main content, with its headings, lists, tables, code and links."""
        from longline.content.markdown.page_markdown import write_markdown  # loads the HTML parser

        return self._part("markdown", lambda: self._written(write_markdown).encode()).decode()

    def chunks(self, size: int = USUAL_CHUNK_SIZE) -> list[Chunk]:
        """Its Markdown, cut at headings and into pieces of at most `size` characters."""
        from longline.content.markdown.chunking import passages_of  # loads the HTML parser

        checked_chunk_size(size)
        return chunks_of(self.id, self.url, self._written(lambda tree: passages_of(tree, size)))

    @property
    def json_ld(self) -> list[Any]:
        """The values of its JSON-LD blocks."""
        return self._declared.json_ld

    @property
    def open_graph(self) -> dict[str, str]:
        """Its Open Graph properties, without `og:`."""
        return self._declared.open_graph

    @property
    def author(self) -> str | None:
        return self._declared.author

    @cached_property
    def _declared(self) -> "Declared":
        from longline.content.structured_data import Declared, declared_in  # loads the HTML parser

        readable = self.media_type == "text/html" and not self._upset_parser
        return declared_in(self.html, self.url) if readable else Declared([], {}, None)

    def _part(self, name: str, read: Callable[[], bytes]) -> bytes:
        return self._cached.part(name, read) if self._cached else read()

    def _read_body(self) -> bytes:
        return decoded_response(self._stored.read("body"), self._stored.size)[1]

    def _written(self, write: Callable[["Element"], T]) -> T:
        """What `write` makes of the main content."""
        from longline.content.markdown.page_markdown import page_tree, text_tree  # loads the HTML parser

        # A parser that was upset may crash or hang, and here nothing guards against that.
        if self.media_type == "text/html" and not self._upset_parser:
            html = self.html
            try:
                charset, recipe = "utf-8" if self.rendered else self._stored.charset, read_recipe(self._recipe)
                return write(page_tree(html, self.url, charset, recipe.extractor, recipe.rules))
            except Exception as error:  # one page must not end an export of millions
                log.warning("the Markdown of %s is plain text, as reading its markup raised %r", self.url, error)
        elif self.media_type.startswith("text/") and self.fields.get("format") == "markdown":
            return write(page_tree(self._own_markdown_as_html(), self.url, rules=SiteRules(content=("body",))))
        return write(text_tree(self.text))

    def _own_markdown_as_html(self) -> str:
        """A Markdown file is written anew as a page is, so that its links are absolute and it holds no raw HTML."""
        from longline.content.decoding import decode_text
        from longline.handlers.text import markdown_as_html

        headers, body = decoded_response(self._stored.read("body"), self._stored.size)
        return markdown_as_html(decode_text(body, headers.content_type(), self.url))


_ONE = text(f"{DOCUMENTS} AND p.url_id = :url")
_SOME = text(
    f"SELECT d.* FROM unnest(CAST(:ids AS uuid[])) AS page, LATERAL ({DOCUMENTS} AND p.url_id = page OFFSET 0) d"
)


def documents(engine: Engine, storage: StorageLocation, choice: DocumentChoice) -> Iterator[Document]:
    """In the order in which they were fetched, which is nearly that of their bytes on disk."""
    parameters = choice.parameters
    if choice.filters.at:
        from longline.query.past_copies import past_copies  # loads the HTML parser

        parameters |= {"folds": as_json(past_copies(engine, storage, choice.filters))}
    rows = stream(engine, text(chosen_sql(choice)), parameters)
    return (document_of(row, engine, storage) for row in rows)


def read_documents(
    engine: Engine, storage: StorageLocation, choice: DocumentChoice, read: Callable[[Document], T], damage: Damage
) -> Iterator[T]:
    """What `read` makes of each document, beside a crawl, retention or a purge."""
    for document in documents(engine, storage, choice):
        result = None
        with damage.of_page(document.url):
            result = read_present(document, read, choice)
        if result is not None:
            yield result


def read_present(document: Document, read: Callable[[Document], T], choice: DocumentChoice = ALL_DOCUMENTS) -> T | None:
    """A version that is removed before it is read gives way to the page's present one, if that would be listed."""
    stored = document._stored
    while True:
        try:
            return read(document)
        except Removed:
            if stored.engine is None:
                raise
        if choice.filters.at:
            return None
        query = text(f"{DOCUMENTS} AND p.url_id = :url AND {IS_LISTED} AND {choice.filters.condition}")
        values = {"url": stored.url_id, "duplicates": choice.duplicates or bool(document.duplicate_of)}
        with stored.engine.connect() as connection:
            row = connection.execute(query, choice.parameters | values).first()
        if row is None:
            return None
        document = document_of(row, stored.engine, stored.storage)


def with_cache(document: Document | None, cache: DocumentCache, asked_at: float) -> Document | None:
    """`asked_at` is a monotonic time from before the database gave the document."""
    if document is None:
        return None
    reading = document._recipe, document._stored.places["text"]
    return replace(document, _cached=CachedParts(cache, document._stored, reading, asked_at))


def with_text(engine: Engine, storage: StorageLocation, found: Iterable[Document]) -> Iterator[Document]:
    """Reads each text. A version that is removed meanwhile gives way to the page's present one, if it has any."""
    for listed in found:
        document: Document | None = listed
        while document and not has_text(document):
            with engine.connect() as connection:
                document = find_document(connection, storage, listed._stored.url_id)
        if document:
            yield document


def has_text(document: Document) -> bool:
    try:
        return document.text is not None
    except Removed:
        return False


def find_documents(
    connection: Connection, storage: StorageLocation, url_ids: Iterable[str], batches: Iterable[int] | None
) -> dict[str, Document]:
    """By id. Depths and topic scores are those in `batches`."""
    rows = connection.execute(_SOME, {"ids": as_array(url_ids), "batches": list(batches or ())})
    return {row.url_id: document_of(row, connection.engine, storage) for row in rows}


def find_document(connection: Connection, storage: StorageLocation, url_id: str) -> Document | None:
    row = connection.execute(_ONE, {"url": url_id, "batches": []}).first()
    return document_of(row, connection.engine, storage) if row else None


def version_fields(row: Row[Any]) -> dict[str, Any]:
    """What a document and a version both have, from DOCUMENT_COLUMNS."""
    return {
        "url": row.url,
        "status": row.status,
        "fetched_at": row.fetched_at,
        "title": row.title,
        "content_hash": row.content_hash and row.content_hash.hex(),
        "media_type": (row.media_type or "text/html") if row.text_at else None,
        "fields": row.fields or {},
    }


def document_of(row: Row[Any], engine: Engine, storage: StorageLocation) -> Document:
    return Document(
        **version_fields(row),
        id=short_id(row.url_id),
        host=host_of(row.url),
        description=row.description,
        published_at=row.published_at,
        language=row.language,
        canonical_url=row.canonical_url,
        depth=row.depth or 0,
        batches=row.batches,
        pagerank=row.pagerank,
        topic_score=row.topic_score,
        duplicate_of=row.duplicate_of,
        similar_to=row.similar_to,
        _stored=Stored(engine, storage, row.url_id, row.fetched_at, places_of(row), row.size, row.charset),
        _upset_parser=row.upset_parser,
        _recipe=row.recipe,
    )
