"""Turn the events of an XML document into records (url, item, entry) and their direct children."""

from abc import ABC, abstractmethod

from longline.content.feeds.entries import UNREADABLE, EntryCollector, LimitReached
from longline.core.settings.model import LONGEST_URL

_MAX_WORK = 4_000_000  # about one for each tag and attribute; 50 MiB of hreflang links take under three million
URL_WORK = 20  # of resolving a URL that is not an entry's

OWN_TEXT = "#text"  # the field for what a record holds before its first child


class RecordReader(ABC):
    """Names reach a subclass in lower case, with their prefixes. Namespaces are wrong too often to go by."""

    def __init__(self, collector: EntryCollector, root: str) -> None:
        self.collector = collector
        self.root_prefix, _, self.root = root.rpartition(":")
        self.depth = 0
        self.wants_text = False
        self.fields: dict[str, str] = {}  # of the open record; the first of a name counts
        self._record_depth = 0
        self._field = self._text = ""
        self._work_left = _MAX_WORK

    @abstractmethod
    def open_record(self, name: str, attributes: dict[str, str]) -> bool:
        """Whether this element, which is outside any record, is one."""

    @abstractmethod
    def field_for(self, name: str, attributes: dict[str, str]) -> str | None:
        """The key under which to keep the text of this child of a record, if it is wanted."""

    @abstractmethod
    def close_record(self) -> None: ...

    def keep_text(self, field: str) -> None:
        """Put the text of the element that has just opened into `fields`, once it is known to be whole."""
        self._field, self._text, self.wants_text = field, "", True

    def spend(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise LimitReached("cut at the limit on tags and attributes")

    def start(self, name: str, attributes: dict[str, str]) -> None:
        self.spend(1 + len(attributes))
        self.depth += 1
        if self.wants_text:
            self.wants_text = False
            if self._field == OWN_TEXT and self._text:
                self.fields[OWN_TEXT] = self._text
        if not self._record_depth:
            if self.open_record(name.lower(), attributes):
                self._record_depth = self.depth
                self.fields = {}
                self.keep_text(OWN_TEXT)
        elif self.depth == self._record_depth + 1 and (field := self.field_for(name.lower(), attributes)):
            self.keep_text(field)

    def text(self, text: str) -> None:
        if not self.wants_text:
            return
        self._text = self._text + text if self._text else text.lstrip()
        if len(self._text) > 2 * LONGEST_URL:
            self._text = kept if len(kept := self._text.rstrip()) <= LONGEST_URL else UNREADABLE

    def end(self, name: str) -> None:
        if self.wants_text:
            self.wants_text = False
            if self._text:
                self.fields.setdefault(self._field, self._text)
        if self.depth == self._record_depth:
            self._record_depth = 0
            self.close_record()
        self.depth -= 1

    def finish(self) -> None:
        """Keep the whole fields of a record that the document's end cut short."""
        if self._record_depth and self.fields:
            self._record_depth = 0
            self.close_record()
