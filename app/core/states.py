"""The states and kinds that the database stores. Their values are part of its format."""

from enum import StrEnum


class State(StrEnum):
    """Of a page, or of a URL within a batch."""

    QUEUED = "queued"
    STORED = "stored"
    DUPLICATE = "duplicate"
    REDIRECTED = "redirected"
    SKIPPED = "skipped"
    FAILED = "failed"
    GONE = "gone"


DOCUMENT_STATES = (State.STORED, State.DUPLICATE)


class FeedState(StrEnum):
    """Of a sitemap or feed within a batch."""

    QUEUED = "queued"
    READ = "read"
    REDIRECTED = "redirected"
    SKIPPED = "skipped"
    FAILED = "failed"
    REMOVED = "removed"


class FeedKind(StrEnum):
    SITEMAP = "sitemap"
    FEED = "feed"
    UNKNOWN = "unknown"  # until it is read; stored as null


class Work(StrEnum):
    """What is to be done with a URL in the frontier. A host has a queue for each kind, in each batch."""

    PAGE = "page"  # reach it for the first time
    RETRY = "retry"  # the same, after a failed try
    WALK = "walk"  # follow its stored links again
    RECRAWL = "recrawl"
    FIRST_READ = "listing"  # of a sitemap or feed
    POLL = "poll"  # a later read of one
    REQUISITE = "requisite"  # what a page needs to be shown


FEED_WORK = (Work.FIRST_READ, Work.POLL)


class Rendering(StrEnum):
    """Of a version. One that needed no browser has none."""

    SHELL = "shell"  # it looks as if it needs a browser, and was given none
    RENDERED = "rendered"
    FAILED = "failed"


SHELL_NOTE = "it looks like an empty shell that a script is to fill: see the setting render"
