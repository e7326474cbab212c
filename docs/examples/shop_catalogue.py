"""A Celery app of your own that keeps a table of pages in step with Longline.

    export LONGLINE_DATABASE_URL=... LONGLINE_REDIS_URL=...   # as for `longline up`, which must be running
    export CATALOGUE_BROKER=redis://localhost/1 CATALOGUE_FILE=catalogue.db
    celery -A shop_catalogue worker &
    celery -A shop_catalogue call catalogue.follow --args '["shop", "https://shop.example/"]'

The site is crawled now and again each night, and nothing polls.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from celery import Celery

from longline import Crawler, LonglineError

app = Celery("catalogue", broker=os.environ["CATALOGUE_BROKER"])
app.conf.task_default_queue = "catalogue"
RELIABLY = {"acks_late": True, "autoretry_for": (LonglineError, sqlite3.OperationalError), "retry_backoff": True}


@app.task(name="catalogue.follow")
def follow(name: str, url: str, delay: float = 2) -> None:
    with Crawler(user_agent="Catalogue/1.0") as crawler:
        crawler.enqueue(
            url,
            name=name,
            delay=delay,
            recrawl="0 3 * * * Europe/Berlin",
            on_change=update_pages.s(),
            on_done=note_run.s(),
        )


@app.task(name="catalogue.update_pages", **RELIABLY)
def update_pages(event: dict[str, Any]) -> None:
    """It reads on from its own cursor, so an event that comes twice or late does no harm."""
    name = event["batch"]
    with Crawler() as crawler, catalogue() as db:
        [since] = db.execute("SELECT cursor FROM cursors WHERE batch = ?", [name]).fetchone() or [0]
        changes = crawler.batch(name).changes(since)
        for change in changes:
            if page := change.document:
                db.execute(
                    "REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", [name, page.id, page.url, page.title, page.text]
                )
            else:
                db.execute("DELETE FROM pages WHERE batch = ? AND id = ?", [name, change.id])
        db.execute("REPLACE INTO cursors VALUES (?, ?)", [name, changes.cursor])


@app.task(name="catalogue.note_run", **RELIABLY)
def note_run(event: dict[str, Any]) -> None:
    counts = [event["counts"][outcome] for outcome in ("new", "changed", "gone", "failed")]
    with catalogue() as db:
        db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?)", [event["batch"], event["run"]["number"], *counts])


@contextmanager
def catalogue() -> Iterator[sqlite3.Connection]:
    """One transaction, which has the file to itself."""
    with closing(sqlite3.connect(os.environ.get("CATALOGUE_FILE", "catalogue.db"), timeout=60)) as db, db:
        db.executescript("""
            CREATE TABLE IF NOT EXISTS pages (batch, id, url, title, text, PRIMARY KEY (batch, id));
            CREATE TABLE IF NOT EXISTS cursors (batch PRIMARY KEY, cursor);
            CREATE TABLE IF NOT EXISTS runs (batch, number, new, changed, gone, failed, PRIMARY KEY (batch, number));
            BEGIN IMMEDIATE;
        """)
        yield db
