"""Ranks that come from elsewhere."""

import uuid

import duckdb
import pytest
from graph.rig import key, ranks, row, store

from longline import LonglineError
from longline.query.graph.pagerank import load_ranks, rank_if_older, rank_pages, refresh_ranks

CLEAN = f"url_id,pagerank\n{key(0)},0.75\n{key(1)},0.25\n"


@pytest.fixture
def load(engine, tmp_path):
    store(engine, row(0), row(1), row(2, state="gone"))
    rank_pages(engine)

    def load(content, name="scores.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_ranks(engine, str(tmp_path / name), None)

    return load


def job_folder(folder, **parts):
    folder.mkdir()
    for name, (page, score) in parts.items():
        duckdb.sql(f"SELECT '{page}' AS url_id, {score} AS pagerank").write_parquet(str(folder / f"{name}.parquet"))
    (folder / ".one.parquet.crc").write_bytes(b"\0")
    return folder


def test_a_jobs_folder_loads_once_it_is_finished(engine, load, tmp_path):
    folder = job_folder(tmp_path / "scores [1]*", one=(key(0), 0.5), two=(key(1), 0.25), gone=(key(2), 0.25))
    with pytest.raises(LonglineError, match="has no _SUCCESS"):
        load_ranks(engine, str(folder), None)
    (folder / "_SUCCESS").touch()
    assert (load_ranks(engine, str(folder), None), ranks(engine)) == (2, {key(0): 0.5, key(1): 0.25})


def test_loaded_ranks_stay_until_they_are_computed_on_request(engine, load):
    load(CLEAN)
    store(engine, row(3))
    refresh_ranks(engine)
    rank_if_older(engine, 0)
    assert ranks(engine) == {key(0): 0.75, key(1): 0.25}
    assert rank_pages(engine) == 3
    store(engine, row(4))
    refresh_ranks(engine)
    assert len(ranks(engine)) == 4


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",\r\n\r\n",
        CLEAN.upper().replace(",", ";").rstrip(),
        f'PageRank,note,url_id\n3e0,"a, b", {uuid.UUID(key(0))}\n1,,{key(1)}\n1e-300,,{key(2)}\n',
    ],
)
def test_a_table_loads_however_it_was_saved_and_scaled(engine, load, content):
    assert (load(content), ranks(engine)) == (2, {key(0): 0.75, key(1): 0.25})


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (CLEAN.replace("url_id", "id"), "a.csv", "must have the columns url_id and pagerank"),
        (CLEAN + "http://h.test/,1\n", "a.csv", "'http://h.test/' is no url_id"),
        (CLEAN.replace("0.25", "nan"), "a.csv", f"'{key(1)}' has a pagerank that is no number"),
        (CLEAN.replace("0.25", "-1"), "a.csv", "no number from 0 up"),
        (CLEAN.replace(",", ";").replace(".", ","), "a.csv", "no number from 0 up"),
        (CLEAN + f"{key(0)},1\n", "a.csv", "has several scores"),
        ("url_id,pagerank\n", "a.csv", "no score above 0"),
        (f"url_id,pagerank\n{key(7)},1\n", "a.csv", "no url_id in .* is that of a document"),
        (CLEAN, "a.parquet", "cannot read"),
        (CLEAN, "a.xlsx", "one of these kinds"),
    ],
)
def test_a_bad_table_is_named_and_the_ranks_stay(engine, load, content, name, cause):
    with pytest.raises(LonglineError, match=cause):
        load(content, name)
    assert ranks(engine) == {key(0): 0.5, key(1): 0.5}
