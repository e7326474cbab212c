"""Prints as JSON all that a user can read from a data folder. It runs on every release, and on the present code.

Arguments: the folder, a cursor, and the URLs to ask about.
"""

import csv
import dataclasses
import io
import json
import subprocess
import sys
from hashlib import sha256

from warcio import ArchiveIterator

from longline import Crawler, Document

# Scores and snippets belong to the search engine, and Markdown is made when it is read: a release may better them.
QUERIES = ["albatross", "petrel", "fulmar", "cormorant", "самовар", '"storm petrel"', "albatross OR fulmar", "dodo"]


def plain(value):
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
        names += ["text", "html", "body", "rendered"] if isinstance(value, Document) else []
        return {name: getattr(value, name) for name in names}
    return sha256(value).hexdigest() if isinstance(value, bytes) else value.isoformat()


def explanation(crawler, url):
    found = plain(crawler.why(url))
    if found["state"] in ("queued", "in_flight"):
        del found["next_visit"]  # it is always a second from now
    return found


def through_python(crawler, cursor, urls, batches):
    histories = {url: crawler.history(url) for url in urls}
    changes = {since: crawler.changes(since) for since in ("0", cursor)}
    return {
        "documents": {document.url: document for document in crawler.documents(duplicates=True)},
        "distinct": sorted(document.url for document in crawler.documents()),
        "history": histories,
        "past": {url: [crawler.document(url, at=one.fetched_at) for one in own] for url, own in histories.items()},
        "why": {url: explanation(crawler, url) for url in urls},
        "changes": {since: {"rows": list(feed), "cursor": feed.cursor} for since, feed in changes.items()},
        "search": {query: sorted([hit.url, hit.title] for hit in crawler.search(query)) for query in QUERIES},
        "progress": crawler.progress(),
        "seeds": {name: list(crawler.batch(name).seeds()) for name in batches},
        "batch documents": {name: sorted(one.url for one in crawler.batch(name).documents()) for name in batches},
    }


def through_commands(data, cursor):
    def output(*arguments):
        command = [sys.executable, "-P", "-m", "longline", *arguments, "--data", data]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def rows(*arguments):
        return [json.loads(line) for line in output(*arguments).splitlines()]

    settings = rows("config", "get", "--json")[0]
    archive = ArchiveIterator(io.BytesIO(output("export", "--format", "warc")), check_digests="raise")
    return {
        "settings": {name: entry for name, entry in settings.items() if entry["source"] != "default"},
        "batches": {batch["name"]: batch for batch in rows("batches", "list", "--json")[0]},
        "feeds": rows("feeds", "list", "--json"),
        "host rules": rows("hosts", "rules", "--json"),
        "request log": rows("hosts", "log", "127.0.0.2", "--json"),
        "traps": rows("traps", "--json"),
        "exported rows": rows("export", "--all", "--fields", "+html"),
        "exported table": list(csv.DictReader(io.StringIO(output("export", "--format", "csv").decode("utf-8-sig")))),
        "exported links": sorted(rows("export", "--links"), key=lambda link: (link["source"], link["target"])),
        "exported changes": rows("export", "--since", cursor),
        "exported archive": [
            [record.rec_headers["WARC-Target-URI"], record.rec_headers["WARC-Date"], record.content_stream().read()]
            for record in archive
            if record.rec_type == "response"
        ],
    }


def main(data, cursor, *urls):
    with Crawler(data) as crawler:
        crawler.progress()  # starts the servers, which the commands then share
        found = through_commands(data, cursor)
        found |= through_python(crawler, cursor, urls, found["batches"])
        json.dump(found, sys.stdout, default=plain)


if __name__ == "__main__":
    main(*sys.argv[1:])
