"""What is decided before a corpus is opened: the format, the filters and whether they go together."""

import os
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from longline import LonglineError, UsageError
from longline.query.export import parquet
from longline.query.export.export_plan import plan_export
from longline.query.filter_options import given_filters


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_name_gives_the_format_unless_that_is_named():
    formats = {"a.CSV": "csv", "a.csv.gz": "csv", "a.parquet": "parquet", "a.warc": "warc", "a.warc.gz": "warc"}
    formats |= {"a.jsonl.gz": "jsonl", "a.json": "jsonl", "a": "jsonl", "-": "jsonl"}
    assert {name: plan_export(Path(name), None).format for name in formats} == formats
    assert plan_export(Path("a.txt"), "csv").format == "csv"
    assert [plan_export(Path("a.WACZ"), None).format, plan_export(Path("a.zip"), "wacz").format] == ["wacz"] * 2


@pytest.mark.parametrize(
    "ending",
    ["zip", "xml", "htm", "tsv", "arc", "7z", "sqlite3", "warc.zst", "jsonl.zst", "jsonl.br", "wacz.gz", "cvs"],
)
def test_an_ending_that_names_another_format_is_an_error(ending):
    with pytest.raises(UsageError, match=rf"no format goes by a name like a\.{ending}.*--format"):
        plan_export(Path(f"a.{ending}"), None)
    assert plan_export(Path(f"a.{ending}"), "jsonl").format == "jsonl"


def test_a_name_that_asks_for_no_format_gives_json_lines():
    os.mkfifo("to.reader")
    names = "a.ndjson a.jl out.2026-03-01 a.1 a.v2 example.com docs.python.org a.jsonl.tmp tmp.Zk3XyPq9aB to.reader"
    assert {plan_export(Path(name), None).format for name in names.split()} == {"jsonl"}


@pytest.mark.parametrize(
    ("output", "format", "options", "cause"),
    [
        (None, "xml", {}, "jsonl, csv, parquet, warc, wacz, text, markdown"),
        ("a.md", None, {}, "--format markdown"),
        ("a.xlsx", None, {}, r"\.csv"),
        ("a.wacz.1", None, {}, "give --format wacz"),
        ("a.wacz", None, {"fields": ["url"]}, "a WACZ holds whole responses"),
        ("a.wacz", None, {"distinct": True}, "--distinct"),
        ("a.csv", None, {"versions": True}, "--format warc or wacz"),
        (None, None, {"links": True, "filters": given_filters({"at": "7d"})}, "present links"),
        (None, None, {"distinct": True, "filters": given_filters({"at": "7d"})}, "present groups"),
        (None, None, {"since": "0", "filters": given_filters({"at": "7d"})}, "--at does not go with --since"),
        ("-", "text", {}, "folder"),
        ("a.warc", None, {"fields": ["url"]}, "--fields"),
        ("a.warc", None, {"links": True}, "--links gives rows"),
        ("a", "markdown", {"since": "0"}, "--since gives rows"),
        (None, None, {"since": "0", "duplicates": True}, "--all"),
        (None, None, {"since": "0", "filters": given_filters({"fetched_from": "7d"})}, "no dates"),
        ("a", "markdown", {"chunks": True}, "--chunks gives rows"),
        (None, None, {"chunks": True, "links": True}, "choose one"),
        (None, None, {"chunk_size": 500}, "give both"),
        (None, None, {"chunks": True, "chunk_size": 0}, "100 to 1,000,000"),
        (None, None, {"chunks": True, "fields": ["html"]}, "document_id, url, headings"),
        (None, None, {"links": True, "fields": ["url"]}, "source, target, nofollow"),
        (None, None, {"fields": ["op"]}, "markdown, html"),
    ],
)
def test_a_bad_choice_names_its_cause(output, format, options, cause):
    with pytest.raises(UsageError, match=cause):
        plan_export(output and Path(output), format, **options)


def test_a_place_that_cannot_be_written_is_found_at_once():
    Path("file").touch()
    Path("a.cdxj").mkdir()
    for output, format, cause in (
        ("file", "text", "a file"),
        ("a.warc", None, "a folder"),
        ("b/c", "text", "no folder"),
    ):
        with pytest.raises(LonglineError, match=cause):
            plan_export(Path(output), format)


def test_standard_output_is_never_replaced_as_a_file():
    assert plan_export(Path("/dev/stdout"), None).path is None


def test_the_change_feed_skips_no_damaged_page():
    with pytest.raises(UsageError, match="cursor would pass"):
        plan_export(None, None, since="0", skip_damaged=True)


def test_parquet_names_its_extra(monkeypatch):
    monkeypatch.setattr(parquet, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"longline\[parquet\]"):
        plan_export(Path("a.parquet"), None)


def test_filters_are_read_as_people_type_them():
    filters = given_filters({"host": ["WWW.Bücher.test.", "https://a.test/,::1"], "language": "pt-BR, deu"})
    assert filters.hosts[::2] == ("xn--bcher-kva.test", "a.test", "::1")
    assert filters.languages == ("pt", "de")
    minute = given_filters({"fetched_from": "2026-03-01T12:00Z", "fetched_until": "2026-03-01T12:00Z"})
    assert minute.fetched_from == datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert minute.fetched_until - minute.fetched_from == timedelta(minutes=1, microseconds=-1)
    days = given_filters({"published_from": "2026-03-01", "published_until": datetime(2026, 3, 2, 23, tzinfo=UTC)})
    assert (days.published_from, days.published_until) == (date(2026, 3, 1), date(2026, 3, 2))
    for age in ("7d", "1 week", timedelta(days=7)):
        moment = given_filters({"fetched_from": age}).fetched_from
        assert (datetime.now(UTC) - moment).days == 7


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"host": "a.test:8080"}, "give a.test"),
        ({"host": "https://a.test/docs"}, "give a.test"),
        ({"host": "*.a.test"}, "bad host"),
        ({"host": ""}, "bad host"),
        ({"host": 7}, "text"),
        ({"language": "english"}, "such as en"),
        ({"fetched_from": "2026"}, "bad date"),
        ({"fetched_until": "2026-02-30"}, "bad date"),
        ({"published_from": "2026-03-01T12:00"}, "by the day"),
        ({"fetched_from": "1d", "fetched_until": "2d"}, "wrong way round"),
        ({"fetched_from": "1d", "at": "2d"}, "wrong way round"),
        ({"at": ""}, "bad date"),
        ({"hots": "a.test"}, "host, language"),
    ],
)
def test_a_bad_filter_names_its_cause(options, cause):
    with pytest.raises(UsageError, match=cause):
        given_filters(options)
