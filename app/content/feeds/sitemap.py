"""Sitemaps: urlset, sitemapindex and the list of URLs."""

import re

from longline.content.feeds.body_text import BodyText
from longline.content.feeds.dates import read_period
from longline.content.feeds.entries import EntryCollector, is_absolute, resolve_listed
from longline.content.feeds.xml_items import OWN_TEXT, RecordReader
from longline.core.settings.model import LONGEST_URL

_FIELDS = frozenset({"loc", "lastmod", "changefreq"})
_LINE = re.compile(r"^[^\S\n]*+([^\s#][^\n]*+)", re.MULTILINE)


class SitemapReader(RecordReader):
    _nested = False
    _prefix = ""

    def open_record(self, name: str, attributes: dict[str, str]) -> bool:
        self._prefix, _, local = name.rpartition(":")
        self._nested = local == "sitemap" or self.root == "sitemapindex"
        return local in ("url", "sitemap")

    def field_for(self, name: str, attributes: dict[str, str]) -> str | None:
        prefix, _, local = name.rpartition(":")
        return local if local in _FIELDS and prefix in ("", self._prefix, self.root_prefix) else None

    def close_record(self) -> None:
        fields = self.fields
        location = fields.get("loc", "")
        if not location and is_absolute(fields.get(OWN_TEXT, "")):
            location = fields[OWN_TEXT]
        self.collector.add(
            resolve_listed(location, self.collector.url),
            fields.get("lastmod"),
            nested=self._nested,
            period=read_period(fields.get("changefreq", "")),
        )


def read_url_list(text: BodyText, collector: EntryCollector, broke_off: bool) -> None:
    unended = ""
    with collector.until_limit():
        for block in text.blocks():
            lines, _, unended = (unended + block).replace("\r", "\n").rpartition("\n")
            unended = unended.lstrip()[: 2 * LONGEST_URL]
            _add_lines(lines, collector)
        if not (broke_off or text.cut_note):  # or the last line may be half a URL
            _add_lines(unended, collector)


def _add_lines(lines: str, collector: EntryCollector) -> None:
    for line in _LINE.findall(lines):
        location, _, rest = line.partition("\t")  # some generators add a column of dates
        collector.add(resolve_listed(location, collector.url) if is_absolute(location) else None, rest)
