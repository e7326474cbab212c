"""What the tests of imports share."""

from datetime import UTC, datetime

from pipeline.archive import files_of, query, servers_of

from longline.query.verify.check import verify
from longline.state import change_log

# In the last four years, which retention leaves alone.
DATES = [f"{datetime.now(UTC).year - age}-01-01" for age in (4, 3, 2, 1)]
# These change with any command.
_BUSY_TABLES = ("settings", "tallies", "throughput", "request_log", "corpus", "ranks")


def assert_adds_up(report):
    taken = (report.present, report.older, report.confirmations, report.held_back, report.files, report.known)
    assert sum(taken) + report.auxiliary + sum(report.left_out.values()) + report.damaged == report.records


def noon(date):
    return datetime.fromisoformat(f"{date}T12:00:00").replace(tzinfo=UTC)


def all_of(crawler):
    """Every row and every byte."""
    change_log.publish(crawler._open().engine)
    tables = [name for (name,) in query(crawler, "SELECT tablename FROM pg_tables WHERE schemaname = 'longline'")]
    digests = (
        f"SELECT '{name}', md5(string_agg(t::text, '' ORDER BY t::text)) FROM {name} t"
        for name in tables
        if name not in _BUSY_TABLES
    )
    return dict(query(crawler, " UNION ALL ".join(digests))), {path: path.stat().st_size for path in files_of(crawler)}


def history_of(crawler, url):
    """All that a version says."""
    return [
        (*(value for name, value in vars(one).items() if name != "document"), one.document and one.document.text)
        for one in crawler.history(url)
    ]


def assert_verified(crawler):
    servers = servers_of(crawler)
    assert verify(servers.engine, servers.settings()).findings == []
