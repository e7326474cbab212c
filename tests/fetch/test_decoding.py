import gzip
import random
import subprocess
import sys
import tracemalloc
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.core.http.content_encoding import decode, decode_body
from longline.core.http.decompress import MAX_STREAMS, zstd
from longline.core.http.headers import Headers

PAGE = b"<!doctype html><p>" + random.Random(1).randbytes(150_000).hex().encode()
COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data, 1),
    "deflate": lambda data: zlib.compress(data, 1),
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": lambda data: zstd.compress(data, 1),
}
CODED = {coding: compress(PAGE) for coding, compress in COMPRESSORS.items()}
each_coding = pytest.mark.parametrize("coding", COMPRESSORS)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def declaring(*codings):
    return Headers([("Content-Type", "text/html"), *(("Content-Encoding", coding) for coding in codings)])


def outcome(raw, *codings, limit=1_000_000):
    decoded = decode(raw, declaring(*codings), limit)
    return decoded.body, decoded.ending, decoded.notes


@each_coding
def test_each_coding_is_undone(coding):
    assert outcome(CODED[coding], coding.upper()) == (PAGE, "whole", ())


def test_deflate_may_lack_its_wrapper():
    assert outcome(zlib.compress(PAGE, 1, wbits=-15), "deflate") == (PAGE, "whole", ())


def test_stacked_codings_are_undone_last_first():
    raw = COMPRESSORS["zstd"](COMPRESSORS["br"](CODED["gzip"]))
    assert outcome(raw, "x-gzip, identity, br", "zstd") == (PAGE, "whole", ())


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_streams_that_follow_each_other_are_joined(coding):
    assert outcome(CODED[coding] * 2, coding) == (PAGE * 2, "whole", ())


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_endless_empty_streams_are_cut(coding):
    assert outcome(COMPRESSORS[coding](b"") * (MAX_STREAMS + 1), coding)[:2] == (b"", "limit")


@each_coding
def test_bytes_after_the_stream_are_left_out(coding):
    assert outcome(CODED[coding] + b"<!-- cached -->", coding) == (PAGE, "whole", ("bytes after the compressed body",))


@each_coding
@pytest.mark.parametrize("start", [b"", b"\n", b"\r\n", b" ", b"\t", b";", b"\xef\xbb\xbf", b"x^"])
def test_plain_text_declared_as_compressed_is_kept(coding, start):
    assert outcome(start + PAGE, coding) == (start + PAGE, "whole", (f"body is not {coding} as declared",))


@pytest.mark.parametrize(
    ("raw", "declared", "note"),
    [
        (CODED["gzip"][:-8] + bytes(4) + CODED["gzip"][-4:], "gzip", "wrong checksum"),
        (CODED["gzip"][:-8], "gzip", "checksum missing"),
        (CODED["deflate"][:-4] + bytes(4), "deflate", "wrong checksum"),
        (
            b"\x1f\x8b\x08\x1e" + bytes(6) + b"\2\0ab" + b"name\0note\0cc" + CODED["gzip"][10:-8],
            "gzip",
            "checksum missing",
        ),
        (CODED["deflate"], "gzip", "body is deflate, declared as gzip"),
        (CODED["gzip"], "deflate", "body is gzip, declared as deflate"),
        (gzip.compress(CODED["gzip"], 1), "gzip", "body is gzip, declared as plain"),
        (CODED["gzip"], "gzip, gzip", "body is not gzip as declared"),
    ],
    ids=range(8),
)
def test_a_faulty_wrapper_or_label_costs_nothing(raw, declared, note):
    assert outcome(raw, declared) == (PAGE, "whole", (note,))


@each_coding
def test_a_short_stream_gives_its_start(coding):
    body, ending, _ = outcome(CODED[coding][:-25], coding)
    assert ending == "short" and len(body) > 200_000 and PAGE.startswith(body)


def test_a_corrupt_stream_gives_what_came_before_the_fault():
    compressor = zlib.compressobj(wbits=31)
    raw = compressor.compress(PAGE) + compressor.flush(zlib.Z_FULL_FLUSH) + b"\xff" * 50
    assert outcome(raw, "gzip") == (PAGE, "corrupt", ("gzip stream is corrupt",))


def test_too_many_layers_give_nothing_rather_than_compressed_bytes():
    raw = b"<p>tea"
    for _ in range(6):
        raw = gzip.compress(raw)
    assert outcome(raw, *["gzip"] * 6) == (b"", "corrupt", ("more than 5 content codings",))


@each_coding
@pytest.mark.parametrize("twice", [False, True])
def test_a_bomb_is_cut_in_bounded_memory(coding, twice):
    codings = [coding] * (1 + twice)
    raw = b"a" * 30_000_000
    for name in codings:
        raw = COMPRESSORS[name](raw)
    tracemalloc.start()
    try:
        result = outcome(raw, *codings, limit=200_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result[:2] == (b"a" * 200_000, "limit")
    assert peak < 3_000_000


@seeded
@given(st.binary(max_size=300), st.lists(st.sampled_from(list(COMPRESSORS)), max_size=3), st.integers(1, 400))
def test_any_stack_gives_back_the_start_of_the_body(data, codings, limit):
    raw = body = b"<p>" + data
    for coding in codings:
        raw = COMPRESSORS[coding](raw)
    assert decode_body(raw, declaring(*codings), limit) == body[:limit]


@seeded
@given(st.sampled_from(list(COMPRESSORS)), st.integers(0, 120), st.integers(0, 120), st.binary(max_size=8))
def test_no_damage_raises_or_passes_the_limit(coding, start, end, patch):
    raw = COMPRESSORS[coding](PAGE[:100] * 9)
    assert len(decode_body(raw[:start] + patch + raw[end:], declaring(coding), 500)) <= 500


def test_reading_a_stored_body_does_not_load_requests():
    code = "import sys, longline.core.http.content_encoding; print('requests' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
