from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.core.units import byte_size, duration, share
from longline.query.report.charts import STATES, time_chart
from longline.query.report.distributions import Timeline
from longline.query.report.report_page import report_environment

columns = st.lists(st.dictionaries(st.sampled_from(STATES), st.integers(1, 10**10)), max_size=72)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(columns, st.sampled_from([1, 60, 3600, 86_400, 30 * 86_400]))
def test_a_chart_shows_every_count_within_its_frame(counts, step):
    counts = [Counter(stored=1), *map(Counter, counts)]
    start = datetime(2026, 1, 1, tzinfo=UTC)
    chart = time_chart(Timeline(start, start, start, timedelta(seconds=step), counts))
    assert len(chart.bars) == sum(map(len, counts))
    assert all(bar.x + chart.width <= 100 and bar.y > -5 and bar.height > 0 for bar in chart.bars)
    assert sum(sum(row) for _, row in chart.rows) == sum(column.total() for column in counts)
    assert 2 <= len({line.text for line in chart.grid}) == len(chart.grid) <= 5
    assert 1 <= len(chart.labels) <= 7


@pytest.mark.parametrize("url", ["javascript:alert(1)", "data:text/html,x", "//a.test/", " http://a.test/", "ftp://a"])
def test_only_a_web_url_becomes_a_link(url):
    link = report_environment().get_template("parts.html").module.link
    assert "href" not in link(url)
    assert 'href="https://a.test/?a=&#34;&amp;b"' in link('https://a.test/?a="&b')


def test_numbers_are_rounded_for_reading():
    assert list(map(duration, (0.0042, 0.9999, 90, 86_400, 200_000))) == [
        "4.2 ms",
        "1 s",
        "1.5 min",
        "1 day",
        "2.3 days",
    ]
    assert list(map(byte_size, (0, 999_999, 1_250_000_000))) == ["0 B", "1 MB", "1.2 GB"]
    assert [share(1, 10**6), share(1, 3), share(10**6 - 1, 10**6)] == ["<0.1%", "33.3%", ">99.9%"]
