from datetime import UTC, datetime

import pytest
from sqlalchemy import text
from sqlalchemy.exc import DataError

from longline.state.db.engine import open_engine

VALUES = [0, -5, 2**31, -(2**63), 10**30, 0.5, -1e300, float("inf"), True, None, "5% 'q' $1;", b"\x00", [], [1], ["a"]]


@pytest.fixture
def connection(crawler):
    with crawler._open(create=True).engine.connect() as connection:
        yield connection


def is_prepared(connection, marker):
    return any(marker in sql for sql in connection.scalars(text("SELECT statement FROM pg_prepared_statements")))


@pytest.mark.parametrize("value", [*VALUES, datetime(2026, 1, 2, tzinfo=UTC)], ids=repr)
def test_a_statement_means_the_same_once_it_is_prepared(connection, value):
    query = text("SELECT :value AS same_as_ever, 7 % 4, CAST(:value AS text), :value IS NULL")
    assert len({repr(connection.execute(query, {"value": value}).one()) for _ in range(20)}) == 1


def test_a_whole_number_and_a_fraction_do_not_share_a_plan_and_errors_stay_errors(connection):
    query = text("SELECT 3 / :by AS often_asked")
    assert [connection.scalar(query, {"by": by}) for by in [2] * 12 + [0.5] * 12] == [1] * 12 + [6] * 12
    assert is_prepared(connection, "often_asked")
    with pytest.raises(DataError):
        connection.scalar(query, {"by": 0})
    connection.rollback()
    assert connection.scalar(query, {"by": 3}) == 1


def test_a_statement_with_a_long_value_is_planned_for_that_value(connection):
    for _ in range(20):
        assert connection.scalar(text("SELECT length(:hex) AS long_value"), {"hex": "ab" * 50_000}) == 100_000
    assert not is_prepared(connection, "long_value")


def test_a_name_means_one_statement_on_every_connection(crawler):
    engine, named = open_engine(crawler._open(create=True).database_url), []
    with engine.connect() as one, engine.connect() as other:
        for connection, statement in ((one, "SELECT :n + 1"), (other, "SELECT :n + 2")):
            for _ in range(20):
                connection.execute(text(statement), {"n": 1})
            named += connection.scalars(text("SELECT name FROM pg_prepared_statements"))
    engine.dispose()
    assert len(named) == len(set(named)) == 2
