"""What a crawl's summary says of the pages that needed a browser and did not get one."""

from sqlalchemy import Connection, text

from longline.core.errors import UsageError
from longline.core.settings.model import Settings
from longline.core.units import count_of
from longline.net.browser.install import require_browser

# By way of the partial index, so that a corpus without such pages pays nothing.
_UNRENDERED = text("""
    SELECT rendering, count(*), min(url) FROM versions v
    WHERE rendering IN ('shell', 'failed') AND superseded_at IS NULL
      AND (CAST(:batch AS int) IS NULL
           OR (SELECT reached FROM members WHERE (url_id, batch_id) = (v.url_id, :batch)))
    GROUP BY 1 ORDER BY 1 DESC
""")


def advice(connection: Connection, batch_id: int | None, settings: Settings) -> list[str]:
    lines = []
    for rendering, count, example in connection.execute(_UNRENDERED, {"batch": batch_id}):
        pages = count_of(count, "page")
        if rendering == "shell":
            lines += ["", f"{pages} looked empty without JavaScript, such as {example}"]
            lines += [*_what_is_missing(settings), "  To run the scripts, crawl with: --set render=auto --max-age 0s"]
        else:
            lines += ["", f"{pages} could not be rendered. `why` has the cause of each, such as {example}"]
    return lines


def _what_is_missing(settings: Settings) -> list[str]:
    try:
        require_browser(settings)
    except UsageError as error:
        return [f"  First, {error}"]
    return []
