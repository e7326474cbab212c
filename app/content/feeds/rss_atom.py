"""RSS 0.9x, 1.0 and 2.0, and Atom. They borrow each other's elements, so one reader takes them all.

Not feedparser: it turns a link's "&reg=1" into "®=1", loses a link after an unclosed title, and reads no sitemap.
"""

from longline.content.feeds.dates import read_count, read_period
from longline.content.feeds.entries import EntryCollector, is_absolute, resolve_listed
from longline.content.feeds.xml_items import URL_WORK, RecordReader

_CONTAINERS = frozenset({"rss", "rdf", "channel", "feed"})
_POLLING_FIELDS = frozenset({"ttl", "updateperiod", "updatefrequency"})
_DATES = ("updated", "modified", "pubdate", "published", "date", "issued", "created")  # the best first
_LINKS = ("origlink", "link", "page", "alternate")  # FeedBurner's origLink is where its link redirects to
_IDENTIFIERS = ("guid", "id", "about")  # a link only if there is no other, and then only as an absolute URL
_ALTERNATE = frozenset({"alternate", "http://www.iana.org/assignments/relation/alternate"})


class FeedReader(RecordReader):
    def __init__(self, collector: EntryCollector, root: str) -> None:
        super().__init__(collector, root)
        self._containers = [(0, collector.url)]  # the depth and base of each that is open
        self._polling: dict[str, str] = {}
        self._prefix = self._about = ""
        self._base = collector.url
        self._link_bases: dict[str, str] = {}

    def open_record(self, name: str, attributes: dict[str, str]) -> bool:
        prefix, _, local = name.rpartition(":")
        while self._containers[-1][0] >= self.depth:
            self._containers.pop()
        container_depth, base = self._containers[-1]
        if local in ("item", "entry") and (prefix in ("", self.root_prefix) or self.depth == container_depth + 1):
            self._prefix, self._about = prefix, attributes.get("rdf:about", "")
            self._base, self._link_bases = self._rebase(base, attributes), {}
            return True
        if local in _CONTAINERS:
            self._containers.append((self.depth, self._rebase(base, attributes)))
        elif self.depth == container_depth + 1:
            if local == "link" and "href" in attributes:
                self.spend(URL_WORK)
                self.collector.add_link(attributes.get("rel", ""), attributes["href"], self._rebase(base, attributes))
            elif local in _POLLING_FIELDS:
                self.fields = self._polling
                self.keep_text(local)
        return False

    def field_for(self, name: str, attributes: dict[str, str]) -> str | None:
        prefix, _, local = name.rpartition(":")
        if local == "link" and (href := attributes.get("href", "").strip()):
            if _ALTERNATE.intersection(attributes.get("rel", "").lower().split() or ["alternate"]):
                field = "page" if "html" in (attributes.get("type") or "html").lower() else "alternate"
                if field not in self.fields:
                    self.fields[field], self._link_bases[field] = href, self._rebase(self._base, attributes)
            return None
        if local in _DATES or local == "origlink":
            return local
        if prefix not in ("", self._prefix) or local not in ("link", "guid", "id"):
            return None
        if local not in self.fields:
            self._link_bases[local] = self._rebase(self._base, attributes)
        return local

    def close_record(self) -> None:
        fields = {"about": self._about, **self.fields}
        names = [name for name in _LINKS if name in fields]
        names += [name for name in _IDENTIFIERS if is_absolute(fields.get(name, ""))]
        if not names:  # an item needs no link: a podcast's has only its enclosure
            self.spend(URL_WORK)  # the limit on URLs does not count it
            return
        urls = (resolve_listed(fields[name], self._link_bases.get(name, self._base)) for name in names)
        self.collector.add(next(filter(None, urls), None), *map(fields.get, _DATES))

    def finish(self) -> None:
        if minutes := read_count(self._polling.get("ttl", "")):
            self.collector.ttl = minutes * 60
        elif self._polling.keys() - {"ttl"} and (period := read_period(self._polling.get("updateperiod", "daily"))):
            self.collector.ttl = period / (read_count(self._polling.get("updatefrequency", "")) or 1)
        super().finish()

    def _rebase(self, base: str, attributes: dict[str, str]) -> str:
        if "xml:base" not in attributes:
            return base
        self.spend(URL_WORK)
        return resolve_listed(attributes["xml:base"], base) or base
