"""The writers, on rows made for the purpose."""

import csv
import io
import json
import re
from datetime import UTC, datetime
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline import LonglineError, UsageError
from longline.core.urls.resolve import resolve
from longline.query.export import parquet
from longline.query.export.columns import DOCUMENT_FIELDS, Column, choose_columns, row_from
from longline.query.export.file_names import file_name, folder_name
from longline.query.export.folder import INDEX_NAME, PageFile, write_folder
from longline.query.export.spreadsheet import write_csv
from longline.query.export.surt import surt_of

QUICK = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def as_csv(*values, warn=pytest.fail):
    output = io.BytesIO()
    assert write_csv(({"a": value} for value in values), [Column("a")], output, warn) == len(values)
    return output.getvalue()


def cells(*values, **options):
    return [cell for [cell] in csv.reader(io.StringIO(as_csv(*values, **options).decode("utf-8-sig"), newline=""))][1:]


def test_csv_has_a_mark_for_utf_8_and_quotes_whatever_could_part_cells():
    written = as_csv("чай", 'a "b"\r\nc', "a;=1", None)
    assert written == '\ufeffa\r\nчай\r\n"a ""b""\nc"\r\n"a;=1"\r\n""\r\n'.encode()


@pytest.mark.parametrize(
    "text",
    [
        *("=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\n=1", "\u200b=1", "＝1", "\tx"),
        *("007", "1e5", "3.10", "1-2", "3/4/5", "12:30", "1234567890123456789"),
    ],
)
def test_text_that_would_be_a_formula_or_another_value_is_marked_as_text(text):
    assert cells(text, [text]) == [f"'{text}"] * 2


def test_other_values_stay_as_they_are():
    texts = ["1984", "a=b", "2026-03-01", "127.0.0.10", "3.14", "it's"]
    assert cells(*texts) == texts
    values = (-1.5, 7, True, ["a", "b"], {"a": 1}, datetime(2026, 3, 1, tzinfo=UTC), "a\0\x1bb")
    assert cells(*values) == ["-1.5", "7", "true", "a, b", '{"a":1}', "2026-03-01T00:00:00Z", "a\ufffd\ufffdb"]


def test_a_cell_is_cut_to_what_a_spreadsheet_holds_and_that_is_said():
    said = []
    whole, long, wide, formula = cells("a" * 32_767, "a" * 32_768, "a" + "😀" * 20_000, "=" * 32_767, warn=said.append)
    assert (whole, long) == ("a" * 32_767, "a" * 32_766 + "…")
    assert wide == "a" + "😀" * 16_382 + "…"
    assert formula == "'" + "=" * 32_765 + "…"
    assert [": 3." in line for line in said] == [True]


def test_parquet_has_real_types_and_bounded_row_groups(monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_BYTES", 100_000)
    columns = [*choose_columns(DOCUMENT_FIELDS, (), ["status,fetched_at,batches,pagerank,text"]), Column("a", "json")]
    row = {"status": 200, "fetched_at": datetime.now(UTC), "batches": ["a"], "pagerank": None, "text": "x" * 10_000}
    output = io.BytesIO()
    assert parquet.write_parquet([row | {"a": {"b": 1}}] * 95, columns, output) == 95
    file = pyarrow.parquet.ParquetFile(output)
    assert [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)] == [10] * 9 + [5]
    types = ["int64", "timestamp[us, tz=UTC]", "list<element: string>", "double", "string", "string"]
    assert list(map(str, file.schema_arrow.types)) == types
    assert file.read().to_pylist() == [row | {"a": '{"b":1}'}] * 95


def test_parquet_without_rows_has_its_columns():
    parquet.write_parquet([], [Column("url")], output := io.BytesIO())
    assert pyarrow.parquet.read_table(output).to_pydict() == {"url": []}


def test_fields_are_chosen_added_and_picked_from():
    known = [Column("url"), Column("html", usual=False), Column("facts", "json")]
    source = SimpleNamespace(url="u", html="h", facts={"price": 3, "a": {"b": 1}, "og.type": "tea"})

    def row(*asked):
        return list(row_from(source, choose_columns(known, ["url"], asked)).items())

    assert row() == [("url", "u")]
    assert row("html, url", "html") == [("html", "h"), ("url", "u")]
    assert row("+html") == [("url", "u"), ("html", "h")]
    picked = row("facts.price,facts.a.b,facts.og.type,facts.price.c,facts.none")
    assert [value for _, value in picked] == [3, 1, "tea", None, None]
    for wrong in ("titel", "url.a", "facts.", ",", "_stored"):
        with pytest.raises(UsageError, match=r"choose from url, html, facts, facts\.KEY"):
            row(wrong)


HOSTS = ["a.test", "con.test", "nul", "com1.a.test", "[::1]", "a.test.", "a*b.test", "_a.app", "x" * 63 + ".test"]
STEPS = ["..", "%2e%2e", "%2F", "%5C", "/", "con", "A", "é", "%00", "%ff", ":", "?", "*", " ", ".", "語" * 40, "\u202e"]


@QUICK
@given(st.sampled_from(HOSTS), st.lists(st.sampled_from(STEPS), max_size=8))
def test_names_are_safe_everywhere(host, steps):
    url = resolve(f"http://{host}/{''.join(steps)}", "")
    names = [folder_name(url), file_name(url, "a" * 16, ".md")]
    for name in names:
        assert re.fullmatch(r"\w(?:[\w.-]*\w)?", name)
        assert not PureWindowsPath(name).is_reserved()
        assert name == name.lower() != INDEX_NAME
    assert len("/".join(names).encode()) < 150


def test_names_can_be_read():
    url = resolve("https://www.a.test:8443/Docs/чай.html?page=2", "")
    assert (folder_name(url), file_name(url, "id", ".md")) == ("www.a.test", "docs-чай-page-2-id.md")
    assert file_name("https://a.test/", "id", ".txt") == "index-id.txt"


def test_a_folder_keeps_other_files_and_no_link_leads_out_of_it(tmp_path):
    folder, outside = tmp_path / "pages", tmp_path / "outside"
    for path in (folder / "a.test", outside):
        path.mkdir(parents=True)
        (path / "notes.md").write_text("mine")
    for content in (b"old", b"new"):
        assert write_folder([PageFile("a.test", "a.md", content, {"url": "u"})], folder) == 1
    (folder / "b.test").symlink_to(outside)
    (folder / "a.test/b.md").symlink_to(outside / "notes.md")
    for place in (("b.test", "notes.md"), ("a.test", "b.md")):
        with pytest.raises(LonglineError, match="link"):
            write_folder([PageFile(*place, b"page", {})], folder)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"notes.md": "mine"}
    files = {path.name: path.read_text() for path in (folder / "a.test").iterdir()}
    assert files == {"a.md": "new", "b.md": "mine", "notes.md": "mine"}
    assert sorted(path.name for path in folder.iterdir()) == ["a.test", "b.test", INDEX_NAME]
    assert json.loads((folder / INDEX_NAME).read_text()) == {"path": "a.test/a.md", "url": "u"}


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://www.a.test/", "test,a)/"),
        ("http://www2.b.a.test:8080/Docs//Tea/", "test,a,b:8080)/docs/tea"),
        ("http://127.0.0.1:81/a%20b%2541%23?z=%C3%A9&a=1&a", "1,0,0,127:81)/a%20ba%23?a&a=1&z=%c3%a9"),
        (f"http://a.test/?b=1&PHPSESSID={'a1' * 16}&a=2", "test,a)/?a=2&b=1"),
        (f"http://a.test/(S({'a' * 24}))/x.aspx?", "test,a)/x.aspx"),
    ],
)
def test_the_index_has_the_keys_that_pywb_asks_for(url, key):
    assert surt_of(url) == key
