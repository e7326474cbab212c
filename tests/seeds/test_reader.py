import bz2
import csv
import gzip
import io
import itertools
import random
import sys
import tarfile
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline.content.seeds.seed_file import SeedLine, read_seeds
from longline.core.errors import UsageError

A, B, C = "http://a.test/1", "http://b.test/2", "http://c.test/3"
HOSTS = ["http://a.test/", "http://b.test/"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")

    def read(content, name="seeds.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_seeds(folder / name))

    return read


def outcomes(lines):
    """The URL of each seed, and the number of each bad line."""
    return [line.url or line.number for line in lines]


def test_a_mark_blank_lines_comments_and_padding_are_dropped(read):
    assert read(b"\xef\xbb\xbfhttp://a.test/1\r\n\r\n# note\r\n  http://a.test/2 \n") == [
        SeedLine(1, "http://a.test/1", "http://a.test/1", None, None),
        SeedLine(4, "http://a.test/2", "http://a.test/2", None, None),
    ]


def test_bare_hosts_get_a_scheme_and_a_bad_line_its_number(read):
    lines = read("http://a.test/\nb.test\nc.test:8080/x\nnot a url")
    assert outcomes(lines) == ["http://a.test/", "http://b.test/", "http://c.test:8080/x", 4]
    assert lines[3].text == "not a url"
    assert "not a URL" in lines[3].error


@pytest.mark.parametrize(
    "urls",
    [
        ["http://a.test/0,1518,123,00.html", "http://a.test/0,1518,456,00.html"],
        ["http://a.test/@52.5,13.4,14z"],
        ["http://a.test/;jsessionid=1", "http://a.test/x;jsessionid=2"],
        ["http://a.test/?ids=1,2", A, "http://a.test/a;b", "http://a.test/?a=1|2"],
        ["http://a.test/?to=x,http://b.test/"],
        ["http://a.test/compare/b.test,c.test"],
    ],
)
@pytest.mark.parametrize("above", ["", "URL\n", "# links, news\n"])
def test_separators_in_a_plain_list_are_part_of_the_url(read, urls, above):
    assert outcomes(read(above + "\n".join(urls))) == urls


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", []),
        ("url\n", []),
        (f"My list\n\nSeed URLs\n{A}\n", [A]),
        (f"not a url\n{A}\n", [1, A]),
        (f"{A}\noops\nurl\n{B}\n", [A, 2, B]),
        (f"Links, March\n{A}\n{B},x\n{C}\n", [1, A, B + ",x", C]),
        (f"{A}  # why\n// note\n- {B}\n3. <{C}>\n", [A, B, C]),
        (f'"{A},x"\n"{B}"\n', [A + ",x", B]),
        (f"{A},\n{B},\n{C}\n", [A, B, C]),
        (f"{A}\n\ufeff{B}\n\x1a", [A, B]),
        ("http://a.test/my page.html\n", ["http://a.test/my%20page.html"]),
        (f"{A} {B}\n{C}\n", [A, B, C]),
        (f"{A}, {B}, {C}\n", [A, B, C]),
        (f'"{A}","{B}","{C}"\n', [A, B, C]),
        (f"{A}\t{B}\n", [A, B]),
        ("http://a.test/,http://b.test/\n", ["http://a.test/", "http://b.test/"]),
        (f"{A},{B}\n", [A, B]),
        (f",{A},\n,{B},\n", [A, B]),
        ("a.test,b.test\n", HOSTS),
        ("a.test,5\nb.test\n", HOSTS),
        (f"Exported from a.test\n{B}\n", [1, B]),
        (f"ftp://a.test/\nme@a.test\n3.5\n1,a.test\n{A}\n{B}\n", [1, 2, 3, 4, A, B]),
        (f"http://a.test/\0x\n{B}\n", [1, B]),
    ],
)
def test_plain_lists(read, content, expected):
    assert outcomes(read(content)) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("1,a.test\n2,b.test\n", HOSTS),
        ("1 a.test\n2   b.test\n", HOSTS),
        ("1,oops\n2,a.test\n3,b.test\n", [1, *HOSTS]),
        ("a.test;5\nb.test;7\n", HOSTS),
        ("GlobalRank,Domain,TLD,IDN_Domain\n1,a.test,test,x.test\n2,b.test,test,y.test\n", HOSTS),
        (f"{A},A title\n{B},Other\n", [A, B]),
        (f"{A}\tx\n{B}\n", [A, B]),
        (f"{A} 5\n{B} 7\n", [A, B]),
        (f"Shop.com,{A}\nNews.com,{B}\n", [A, B]),
        (f"image_url,url\n{C},{A}\n{C},{B}\n", [A, B]),
        (f"Nom;Lien\nUn;{A}\nDeux;{B}\n", [A, B]),
        (f"#,URL\n1,{A}\n#N/A,{B}\n", [A, B]),
        (f'name,url\n"#1 shop",{A}\n# old,{C}\n#2 shop,{C}\nother,{B}\n', [A, 4, B]),
        (f"sep=;\nReport;;\nSite:;c.test\n;;\nid;url;note\n1;{A};x\n;;\n2;{B};y\nTotal;;2\n", [A, B, 9]),
        (f"url,note\n{A},x\nurl,note\n{B},y\n", [A, B]),
        (f"```md\n| name | url |\n|---|---|\n| x | {A} |\n```\n", [A]),
        (f'url,note\n"{A},x" , "two\n{C}\nlines"\noops,x\n', [A + ",x", 5]),
        (f'url,note\n{A},"stray\n{B},"fine"\n{C},x\n', [A, B, C]),
        (f"rank,url\n1,{A},x\n2,{B}\n", [A + ",x", B]),
        (f'url;title\n{A},2;News, sport\n"{B};s=1";News, sport\n', [A + ",2", B + ";s=1"]),
        (f"url,weight\n{A},x,5\n{B},7\n", [2, B]),
    ],
)
def test_tables(read, content, expected):
    assert outcomes(read(content)) == expected


def test_only_the_file_name_tells_these_rows_from_urls_with_commas(read):
    content = f"{A},5\n{B},7\n"
    assert outcomes(read(content, "seeds.CSV")) == [A, B]
    assert outcomes(read(content, "seeds.txt")) == [A + ",5", B + ",7"]


@pytest.mark.parametrize(
    ("separator", "cells", "weights"),
    [
        (",", ["5", "0.25", "1e3", '"1,234"', "12%", "1.5K"], [5, 0.25, 1000, 1234, 0.12, 1500]),
        (";", ["0,25", "1.234", "1.234,5", "1\xa0234", "１２"], [0.25, 1234, 1234.5, 1234, 12]),
        (";", ["0.25", "1.234"], [0.25, 1.234]),
        ("\t", ["1.234.567", "1.234"], [1234567, 1234]),
        (",", ["", "n/a", "-1", "nan", "1e999", "1.2.3x"], [None] * 6),
    ],
)
def test_weights(read, separator, cells, weights):
    lines = read(f"URL{separator}Monthly traffic\n" + "".join(f"{A}{separator}{cell}\n" for cell in cells))
    assert [(line.url, line.weight) for line in lines] == [(A, weight) for weight in weights]


def test_a_rank_is_not_a_weight(read):
    assert read(f"traffic rank,url\n1,{A}\n")[0].weight is None


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "café-crème"),
        ("cp1252", "münchen"),
        ("cp1251", "новости-москвы"),
        ("shift_jis", "東京のニュース"),
        ("gbk", "北京新闻中心"),
        ("euc_kr", "서울뉴스센터"),
    ],
)
def test_a_legacy_encoding_is_found_even_far_into_the_file(read, encoding, word):
    last = f"http://a.test/{word}\n"
    assert read((f"# {'x' * 98}\n" * 1500 + last).encode(encoding))[0].url == read(last)[0].url


def test_joined_files_may_differ_in_encoding(read):
    modern, legacy = "http://a.test/é/ж\n" * 50, "http://a.test/café\n"
    assert read(modern.encode() + legacy.encode("cp1252") + modern.encode()) == read(modern + legacy + modern)


def test_a_gzip_file_that_turns_to_garbage_gives_the_lines_before(read):
    urls = [f"http://a.test/{number}/end" for number in range(1000)]
    packer = zlib.compressobj(wbits=31)
    *good, last = read(packer.compress("\n".join(urls).encode()) + packer.flush(zlib.Z_FULL_FLUSH) + b"\xff" * 50)
    assert len(good) > 950
    assert outcomes(good) == urls[: len(good)]
    assert "damaged" in last.error


def test_a_long_line_is_bad_alone(read):
    lines = read(f"{A}\n{B}{'x' * 1_000_000}\n{C}\n")
    assert outcomes(lines) == [A, 2, C]
    assert "longer than 100,000" in lines[1].error
    assert len(lines[1].text) == 200


def test_a_bad_line_is_safe_to_print(read):
    assert [line.text for line in read("http://me:secret@a.test/\nbad \x1b[2J\n")] == [
        "http://me:***@a.test/",
        "bad \ufffd[2J",
    ]


def test_a_gzip_file_that_is_cut_short_gives_its_whole_lines_and_says_so(read):
    urls = [f"http://a.test/{number}/end" for number in range(5000)]
    *good, last = read(gzip.compress("\n".join(urls).encode())[:-2000])
    assert len(good) > 3000
    assert outcomes(good) == urls[: len(good)]
    assert last.number == len(good) + 1
    assert "cut short" in last.error


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_is_streamed(monkeypatch, pack):
    numbers = random.Random(1)
    stream = io.BytesIO(pack(b"".join(b"http://a.test/%d\n" % numbers.getrandbits(99) for _ in range(50_000))))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert [line.number for line in itertools.islice(read_seeds("-"), 300)] == list(range(1, 301))
    assert stream.tell() < len(stream.getvalue()) / 3
    assert not stream.closed


def archive(kind):
    packed = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(packed, "w") as files:
            files.writestr("xl/workbook.xml", A)
    else:
        with tarfile.open(fileobj=packed, mode="w:gz") as files:
            files.addfile(tarfile.TarInfo("seeds.txt"))
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (archive("zip"), "save it as CSV"),
        (archive("tar"), "binary"),
        (bz2.compress(A.encode()), "bzip2"),
        (random.Random(1).randbytes(2000), "binary"),
        (b"\x1f\x8bnot gzip at all", "damaged"),
    ],
    ids=["missing", "zip", "tar", "bzip2", "noise", "bad gzip"],
)
def test_the_call_itself_refuses_a_file_that_is_no_use(tmp_path, content, cause):
    if content:
        (tmp_path / "seeds").write_bytes(content)
    with pytest.raises(UsageError, match=cause) as raised:
        read_seeds(tmp_path / "seeds")
    assert str(tmp_path / "seeds") in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_folder_is_refused(tmp_path):
    with pytest.raises(UsageError, match="directory"):
        read_seeds(tmp_path)


@seeded
@given(
    rows=st.lists(
        st.fixed_dictionaries(
            {
                "url": st.text("ab1,;=-", max_size=8).map("http://a.test/x{}".format),
                "weight": st.integers(0, 10**6),
                "title": st.text('aé茶 ,;|\t"\n', max_size=10),
            }
        ),
        min_size=1,
        max_size=6,
    ),
    columns=st.permutations(["url", "weight", "title"]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]),
    title=st.sampled_from(["", "Sites to crawl\n\n", "# exported\n"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_a_table_reads_the_same_however_it_is_saved(
    read, rows, columns, separator, quoting, line_end, encoding, title, pack
):
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    lines = read(pack((title + text.getvalue()).replace("\n", line_end).encode(encoding)))
    assert [(line.url, line.weight) for line in lines] == [(row["url"], row["weight"]) for row in rows]


@seeded
@given(
    st.lists(st.sampled_from([A.encode(), b"a.test", b"url", b"weight", *(bytes([b]) for b in b'\n\r\t ",;|#1\xe9')]))
)
def test_any_text_gives_only_seeds_and_complaints_in_order(read, pieces):
    lines = read(b"".join(pieces))
    assert all((line.url is None) != (line.error is None) for line in lines)
    assert [line.number for line in lines] == sorted(line.number for line in lines)
