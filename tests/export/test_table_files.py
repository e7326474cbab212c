"""The files of a published table: how many a range keeps, and where one ends."""

import math
import random

import pyarrow
import pytest

from longline.query.export.columns import Column
from longline.query.tables import part_files
from longline.query.tables.destination import destination_at
from longline.query.tables.manifest import Part
from longline.query.tables.part_files import PartFiles
from longline.query.tables.range_plan import MOST_URLS
from longline.query.tables.range_update import _Kept, _split_for_merging


@pytest.mark.parametrize("most_fresh", [30, 300, 4000])
def test_a_range_keeps_few_files_and_copies_each_row_few_times(most_fresh):
    chance, sizes, copied = random.Random(most_fresh), [], 0
    while sum(sizes) + (fresh := chance.randint(1, most_fresh)) <= MOST_URLS:
        kept = [_Kept(Part(str(number), size, size), size, True) for number, size in enumerate(sizes)]
        apart, merged = _split_for_merging(kept, fresh)
        assert set(apart + merged) == set(kept)
        sizes = [*(one.urls for one in apart), fresh + sum(one.urls for one in merged)]
        copied += sum(one.urls for one in merged if one.urls > 200)
        assert len(sizes) <= 7
    assert copied < sum(sizes) * math.log2(MOST_URLS)


def test_a_file_that_is_half_full_is_never_merged():
    full = _Kept(Part("full", 10, part_files.FULL_BYTES // 2), 10, True)
    assert _split_for_merging([full], 10_000) == ([full], [])


def test_rows_go_on_in_a_new_file_once_one_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(part_files, "FULL_BYTES", 20_000)
    monkeypatch.setattr(part_files, "GROUP_BYTES", 10_000)
    chance, files = random.Random(1), PartFiles(destination_at(tmp_path, None), lambda: None)
    texts = [chance.randbytes(500).hex() for _ in range(200)]
    parts = files.write((pyarrow.table({"text": [text]}) for text in texts), [Column("text")])
    assert len(parts) > 3
    assert all(part.size == (tmp_path / "parts" / part.name).stat().st_size < 30_000 for part in parts)
    assert [text for part in parts for group in files.read(part) for text in group["text"].to_pylist()] == texts
    assert sum(part.rows for part in parts) == len(texts)
