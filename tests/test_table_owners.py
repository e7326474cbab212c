"""Each table is written by one module, in `app/state`. Triggers, which the migrations define, do not count."""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
HOLE = "{}"  # stands for what an f-string or `format` puts in

_CREATE = re.compile(r"CREATE (?:UNLOGGED )?TABLE (\w+)")
# `DO UPDATE`, `FOR UPDATE` and `FOR NO KEY UPDATE` are no statements.
_WRITE = re.compile(
    r"\b(?:INSERT INTO|DELETE FROM|MERGE INTO|TRUNCATE(?: TABLE)?|COPY|(?<!DO )(?<!FOR )(?<!KEY )UPDATE)"
    r" (?:ONLY )?(?:longline\.)?([a-z_]+|\{)"
)
_SQL = re.compile(r"\b(?:SELECT|INSERT INTO|DELETE FROM|UPDATE \S+ (?:\w+ )?SET|SET LOCAL|WHERE|JOIN)\b")


def strings_in(source):
    """Its string literals but for docstrings, each f-string as one, with single spaces."""

    def walk(node):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else HOLE for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            for child in ast.iter_child_nodes(node):
                yield from walk(child)

    return [" ".join(string.split()) for string in walk(ast.parse(source))]


def written_by(strings):
    return {HOLE if table == "{" else table for string in strings for table in _WRITE.findall(string)}


@cache
def modules():
    paths = [*ROOT.glob("app/**/*.py"), *ROOT.glob("tasks/**/*.py")]
    return {path.relative_to(ROOT).as_posix(): strings_in(path.read_text()) for path in sorted(paths)}


@cache
def writers():
    found = defaultdict(list)
    for module, strings in modules().items():
        for table in written_by(strings):
            found[table].append(module)
    return found


TABLES = sorted({name for path in ROOT.glob("migrations/versions/r*.*") for name in _CREATE.findall(path.read_text())})


@pytest.mark.parametrize("table", TABLES)
def test_a_table_has_at_most_one_writer_and_that_is_in_state(table):
    assert len(writers()[table]) <= 1, writers()[table]
    assert [module for module in writers()[table] if not module.startswith("app/state/")] == []


def test_every_write_spells_its_table_out():
    assert writers()[HOLE] == []


def test_the_pipeline_holds_no_sql():
    with_sql = [module for module, strings in modules().items() if any(map(_SQL.search, strings))]
    assert "app/state/pages.py" in with_sql
    assert [module for module in with_sql if module.startswith("app/pipeline/")] == []


def test_the_scan_finds_the_tables_and_their_writers():
    assert {"pages", "members", "frontier", "subscriptions", "search_erasures"} <= set(TABLES)
    assert writers()["subscriptions"] == ["app/state/subscriptions.py"]


@pytest.mark.parametrize(
    ("source", "tables"),
    [
        ('text("WITH a AS (DELETE FROM seeds) UPDATE\\n  pages p SET x = 1")', {"seeds", "pages"}),
        ('f"INSERT INTO urls {rows} ON CONFLICT DO UPDATE SET url = 1"', {"urls"}),
        ('"SELECT FROM pages FOR UPDATE {}; SELECT FROM urls FOR NO KEY UPDATE {}"', set()),
        ('f"DELETE FROM {table}"', {HOLE}),
        ('"UPDATE {table} SET x = 1".format(table=name)', {HOLE}),
        ('def f():\n    "Like DELETE FROM pages."  # or TRUNCATE urls', set()),
    ],
)
def test_the_scan_tells_writes_from_locks_and_prose(source, tables):
    assert written_by(strings_in(source)) == tables
