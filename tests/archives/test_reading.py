"""Reading WARC and WACZ files, sound and damaged."""

import base64
import gzip
import hashlib
import itertools
import random
import re
import tracemalloc
import zipfile
import zlib

import pytest
from archives.made import page_of, record, response, written

from longline import LonglineError
from longline.content.archives.archive_file import ArchiveFile
from longline.content.archives.records import DamagedRecord, read_records
from longline.testweb.generated import article

URLS = [f"http://tea.test/{number}" for number in range(5)]
# The same bytes in every run, as the tests below damage each of them in turn.
PLAIN = [response(url, "2020-01-01", page_of(article(url, 80)), gzip=False, Record_ID=f"<{url}>") for url in URLS]
PACKED = [gzip.compress(one, mtime=0) for one in PLAIN]
WITHOUT_THIRD = URLS[:2] + URLS[3:]


@pytest.fixture
def read(tmp_path):
    def run(*parts, most=1 << 20):
        found = []
        for source in ArchiveFile(written(tmp_path / "file", *parts)).sources():
            found += [source] if isinstance(source, DamagedRecord) else read_records(source, most)
        urls = [one.get("warc-target-uri") for one in found if not isinstance(one, DamagedRecord)]
        return urls, [one for one in found if isinstance(one, DamagedRecord)]

    return run


def offset_of(records, number):
    return sum(map(len, records[:number]))


def with_third(records, other):
    return [*records[:2], other, *records[3:]]


def with_length(plain, change):
    return re.sub(rb"Content-Length: (\d+)", lambda m: b"Content-Length: %d" % (int(m[1]) + change), plain, count=1)


def without_digests(plain):
    return re.sub(rb"WARC-\w+-Digest: .*\n", b"", plain)


def zipped(tmp_path, entries, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(tmp_path / "made.zip", "w", compression) as package:
        for name, data in entries.items():
            package.writestr(name, data)
    return (tmp_path / "made.zip").read_bytes()


WHOLE = b"".join(PLAIN)
FORMS = {
    "plain": PLAIN,
    "gzip by record": PACKED,
    "gzip as a whole": [gzip.compress(WHOLE)],
    "gzip in blocks": [gzip.compress(WHOLE[at : at + 97]) for at in range(0, len(WHOLE), 97)],
    "joined files": [PLAIN[0], PACKED[1], PLAIN[2], gzip.compress(PLAIN[3] + PLAIN[4])],
    "no separators": [one[:-4] for one in PLAIN],
    "further separators": [one + b"\r\n" for one in PACKED],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_records(read, form):
    assert read(*FORMS[form]) == (URLS, [])


@pytest.mark.parametrize("change", [-200, -1, 1, 30, 2000, 10**12])
@pytest.mark.parametrize("form", ["plain", "by record", "whole"])
def test_a_wrong_length_costs_one_record(read, form, change):
    records = with_third(PLAIN, with_length(PLAIN[2], change))
    packed = [gzip.compress(one) for one in records]
    parts, place = {
        "plain": (records, (offset_of(records, 2), 0)),
        "by record": (packed, (offset_of(packed, 2), 0)),
        "whole": ([gzip.compress(b"".join(records))], (0, offset_of(records, 2))),
    }[form]
    urls, damage = read(*parts)
    assert urls == WITHOUT_THIRD
    assert [(one.offset, one.unpacked_offset) for one in damage] == [place]


@pytest.mark.parametrize("change", [-200, 30, 2000])
def test_a_wrong_length_shows_without_a_digest(read, change):
    urls, [damage] = read(*with_third(PLAIN, without_digests(with_length(PLAIN[2], change))))
    assert (urls, damage.offset) == (WITHOUT_THIRD, offset_of(PLAIN, 2))
    assert "Content-Length" in damage.cause


@pytest.mark.parametrize("records", [PLAIN, PACKED], ids=["plain", "gzip"])
def test_no_changed_byte_costs_another_record_or_passes_for_content(read, records, tmp_path):
    start = offset_of(records, 2)
    for at in range(0, len(records[2]), 3):
        third = bytearray(records[2])
        third[at] ^= 0x55
        urls, damage = read(*with_third(records, third))
        assert set(urls) >= set(WITHOUT_THIRD), at
        assert len(urls) == len(URLS) or damage[0].offset == start, at
        if records is PLAIN and PLAIN[2].index(b"\r\n\r\n") + 4 <= at < len(third) - 4:
            assert urls == WITHOUT_THIRD, at


@pytest.mark.parametrize("records", [PLAIN, PACKED], ids=["plain", "gzip"])
def test_a_cut_costs_only_the_record_that_it_goes_through(read, records):
    for at in range(1, len(records[2]) - 20, 7):
        for rest in ([], records[3:]):
            urls, damage = read(*records[:2], records[2][:at], *rest)
            assert urls == WITHOUT_THIRD[: 2 + len(rest)], at
            assert [one.offset for one in damage] == [offset_of(records, 2)], at


@pytest.mark.parametrize("records", [PLAIN, PACKED], ids=["plain", "gzip"])
@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize(
    "garbage", [b"oops", bytes(700_000), b"\x1f\x8b\x08 no gzip", random.Random(1).randbytes(5000)], ids=len
)
def test_garbage_between_records_costs_none(read, records, place, garbage):
    urls, damage = read(*records[:place], garbage, *records[place:])
    assert urls == URLS
    assert [one.offset for one in damage] == [offset_of(records, place)]


def test_a_fault_in_a_file_that_is_one_gzip_member_keeps_what_came_before(read):
    packer = zlib.compressobj(wbits=31)
    sound = packer.compress(b"".join(PLAIN[:3]) + PLAIN[3][:50]) + packer.flush(zlib.Z_FULL_FLUSH)
    for rest in (b"", b"\xff" * 100):
        urls, [damage] = read(sound, rest)
        assert (urls, damage.unpacked_offset) == (URLS[:3], offset_of(PLAIN, 3))
        assert "the rest of the gzip member is lost" in str(damage)


def test_a_wrong_payload_digest_is_damage(read):
    wrong = response(URLS[2], "2020-01-01", gzip=False, Payload_Digest="sha1:" + "A" * 32)
    urls, [damage] = read(*with_third(PLAIN, wrong))
    assert urls == WITHOUT_THIRD
    assert damage.cause == f"its payload does not match WARC-Payload-Digest ({URLS[2]})"


ENCODINGS = [
    bytes.hex,
    lambda raw: base64.b32encode(raw).decode().rstrip("="),
    lambda raw: base64.b64encode(raw).decode(),
]


@pytest.mark.parametrize(("label", "encode"), list(itertools.product(["md5", "SHA-1", "sha256"], ENCODINGS)))
def test_digests_are_checked_in_any_algorithm_and_encoding(read, label, encode):
    digest = f"{label}:{encode(hashlib.new(label.lower().replace('-', ''), b'tea').digest())}"
    sound = record("resource", URLS[0], "2020-01-01", b"tea", gzip=False, Block_Digest=digest, Payload_Digest=digest)
    assert read(sound) == (URLS[:1], [])
    assert read(sound.replace(b"\ntea", b"\nsea"))[0] == []


def test_a_warc_file_that_was_archived_is_one_record(read):
    assert read(response(URLS[0], "2020-01-01", WHOLE + b"".join(PACKED), gzip=False)) == (URLS[:1], [])


def test_neither_a_huge_record_nor_an_endless_header_fills_memory(read):
    size, packer = 200_000_000, zlib.compressobj(1, wbits=31)
    head = b"WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: huge\r\nContent-Length: %d\r\n\r\n" % size
    huge = b"".join([*map(packer.compress, [head, *[bytes(size // 200)] * 200]), packer.flush()])
    endless = gzip.compress(b"WARC/1.1\r\nWARC-Type: " + b"a" * 30_000_000, 1)
    tracemalloc.start()
    try:
        urls, [damage] = read(huge, endless, PACKED[0])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (urls, damage.offset) == (["huge", URLS[0]], len(huge))
    assert "header is too long" in damage.cause
    assert peak < 10_000_000


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wacz_gives_the_records_of_all_its_files_and_names_the_damaged_one(read, tmp_path, compression):
    entries = {
        "archive/a.warc.gz": b"".join(PACKED[:2]),
        "archive/b.warc": b"oops" + b"".join(PLAIN[2:]),
        "x.json": "{}",
    }
    urls, [damage] = read(zipped(tmp_path, entries, compression))
    assert urls == URLS
    assert (damage.file, damage.offset) == (f"{tmp_path}/file:archive/b.warc", 0)


def test_a_wacz_that_is_cut_off_gives_the_records_that_are_left(read, tmp_path):
    whole = zipped(tmp_path, {"archive/a.warc.gz": b"".join(PACKED)})
    urls, damage = read(whole[: whole.index(PACKED[3]) + 50])
    assert urls == URLS[:3]
    assert damage[-1].offset == whole.index(PACKED[3])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (page_of("Tea"), "no WARC record begins in it"),
        (gzip.compress(b'{"url": "http://tea.test/"}\n'), "no WARC record begins in it"),
        (b"PK\x05\x06" + bytes(18), "a ZIP file with no WARC file in it"),
        (b"PK\x03\x04 and no more", "a ZIP file that is damaged or cut off"),
        (b"\x28\xb5\x2f\xfd", "zstd"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_archive_is_an_error_that_says_why(read, content, cause):
    with pytest.raises(LonglineError, match=f"file is neither WARC nor WACZ: .*{cause}"):
        read(content)
