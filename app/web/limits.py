"""What one request may ask for, and how many are served at once."""

from longline.core.settings.model import LONGEST_URL

MOST_HEAD_BYTES = 1_000_000  # as a query may hold several long URLs, percent-encoded
MOST_BODY_BYTES = 10_000_000
MOST_SEEDS = 100_000
MOST_ITEMS = 1000
MOST_HITS = 100
DEEPEST_HIT = 10_000
PAGE_BYTES = 10_000_000  # a page of documents ends with the one that passes this
MOST_DOWNLOADS = 4
STALL_SECONDS = 300.0  # that a download may go unread
PATIENCE_SECONDS = 20.0  # for a job that goes on after its request

THREADS = 12
FETCHES = 4
JOBS = 4

DESCRIPTION = f"""
Send a token from `longline tokens add` as `Authorization: Bearer TOKEN`. GET needs the role read, and all else write.

A list gives `items` and `next`. Pass `next` as `cursor` until it is null: before that, a page may be short or empty.

Limits: a body may have {MOST_BODY_BYTES:,} bytes and {MOST_SEEDS:,} URLs, and any other text {LONGEST_URL:,}
characters. A page has up to {MOST_ITEMS:,} items, or {MOST_HITS} hits among the first {DEEPEST_HIT:,}, and ends early
once it passes {PAGE_BYTES:,} bytes. {MOST_DOWNLOADS} exports run at once.
"""
