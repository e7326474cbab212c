import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longline import UsageError
from longline.query.search import tokens
from longline.query.search.forms import forms_of, parts_of, stem_of
from longline.query.search.search_query import Term, read_query
from longline.query.search.snippets import Snippets
from longline.query.search.words import has_unspaced, spellings, words_of


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Café CRÈME cafe\u0301", "cafe creme cafe"),
        ("Straße Łódź Øl œuvre İstanbul ısı Đà Nẵng", "strasse lodz ol oeuvre istanbul isi da nang"),
        ("ΟΔΌΣ οδός Ёлка МОЙ мои", "οδοσ οδοσ елка мой мои"),
        ("Ｔｅａ ﬁne m² co\u00adoperate", "tea fine m2 cooperate"),
        ("don't snake_case e-mail 3.14", "don t snake case e mail 3 14"),
        ("C++ C# C, C++17 a+b page#top", "c++ c# c c++ 17 a b page top"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("שָׁלוֹם أَحْمَد", "שלום احمد"),
        ("iPhone手机2024年", "iphone 手 机 2024 年"),
        ("東京。都 大\n学 一\n\n二", "東 京 | 都 大 学 一 | 二"),
        ("ชาเขียว น้ำ", "ช า เ ขี ย ว | น้ ํา"),
        ("!!! … 🍵", ""),
    ],
)
def test_words_are_cut_and_folded(text, words):
    assert words_of(text) == words.split()


@pytest.mark.parametrize(
    ("one", "other"), [("ｶﾞｲﾄﾞ", "ガイド"), ("\u1112\u1161\u11ab\u1100\u1173\u11af", "한글"), ("ชา\u200bไทย", "ชาไทย")]
)
def test_two_encodings_of_a_word_are_one(one, other):
    assert words_of(one) == words_of(other)


def test_marks_that_make_another_letter_stay():
    assert words_of("ガ") != words_of("カ")
    assert words_of("ป่า") != words_of("ปา")


def test_the_tokens_that_indexes_hold_do_not_change():
    words, forms = tokens.Tokens().of(f"Cities, getPilotLicences {'x' * 70}", "en")
    assert words == f"cities getpilotlicences {'x' * 48}7d7105db3b1d53f7"
    assert forms.split() == [
        *("en:citi", "get", "getpilot", "pilot", "pilotlicences", "licences"),
        *("en:getpilotlic", "en:pilotlic", "en:licenc"),
    ]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.text(st.characters() | st.sampled_from("aB C+#-_茶ガก้한e\u0301\x1c\n\ufdfa\u0640")),
    st.sampled_from([None, "en", "ar"]),
)
def test_the_index_cuts_a_text_as_a_query_does(text, stemmer):
    words, forms = tokens.Tokens().of(text, stemmer)
    assert words.split() == words_of(text)
    spelled = [one for one in spellings().findall(text) if one[0].isalnum() and not has_unspaced(one)]
    assert forms.split() == [form for one in spelled for form in forms_of(one, stemmer)]
    assert all(len(token) <= 64 for token in f"{words} {forms}".split())


def test_a_long_text_is_cut_the_same_in_pieces(monkeypatch):
    monkeypatch.setattr(tokens, "_PIECE", 7)
    text = "Photosynthesis in C++ and 東京。都 大\n学, ชาเขียว น้ำ " * 9
    assert tokens.Tokens().of(text, "en")[0].split() == words_of(text)


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("getPilotLicence", "get getPilot Pilot PilotLicence Licence"),
        ("HTTPServer", "HTTP Server"),
        ("base64Encode", "base64 Encode"),
        ("größeÄndern", "größe Ändern"),
        ("iPhone", "Phone"),
        *((plain, "") for plain in ("URLs", "Tea", "NASA", "utf8", "aGVsbG8gd29ybGQhIEhvdyBhcmUgeW91")),
    ],
)
def test_names_are_parted_at_their_capitals(name, parts):
    assert parts_of(name) == parts.split()


@pytest.mark.parametrize("pair", ["tea teas", "city cities", "box boxes", "movie movies", "day days", "child children"])
def test_plurals_and_singulars_find_each_other(pair):
    one, other = pair.split()
    assert stem_of(one, "en") == stem_of(other, "en")


@pytest.mark.parametrize("pair", ["new news", "us uses", "plan planes", "ha has", "les less"])
def test_words_that_only_look_like_plurals_do_not(pair):
    one, other = pair.split()
    assert stem_of(one, "en") != stem_of(other, "en")


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ('a "b c" d', "a,b c,d", ""),
        ("a “b c”", "a,b c", ""),
        ('a "b c', "a,b c", ""),
        ('a b"', "a,b", ""),
        ('a -b -"c d" e-f - g --h', "a,e f,g,h", "b,c d"),
        ("a OR b OR c d AND e or", "a/b/c,d,e,or", ""),
        ("site:x.test OR site:y.test a", "a", ""),
        ("a site:x.test OR site:y.test b", "a,b", ""),
        ("-a OR b", "b", "a"),
        ("OR a OR", "or,a,or", ""),
        ("a OR OR ! b", "a/b", ""),
        ("a:* & !(b) | 'c';\x00\ud800", "a,b,c", ""),
    ],
)
def test_queries_are_read(text, wanted, unwanted):
    query = read_query(text)
    groups = ["/".join(" ".join(term.words) for term in group) for group in query.wanted]
    assert groups == list(dict.fromkeys(wanted.split(",")))
    assert ",".join(" ".join(term.words) for term in query.unwanted) == unwanted


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (" ", {}, "is empty"),
        ('"" ?!', {}, "has no word"),
        ("site:a.test", {}, "has no word"),
        ("-tea", {}, "only says what to leave out"),
        ("a " * 301, {}, "301 words"),
        (None, {}, "as text"),
        ("a", {"host": "a b"}, "bad host"),
        ("a", {"host": ""}, "bad host"),
        ("a", {"host": 5}, "must be text"),
        ("a site:b.test/docs", {}, "all its ports and paths"),
        ("a", {"language": "English"}, "bad language"),
    ],
)
def test_a_bad_query_is_explained(text, options, cause):
    with pytest.raises(UsageError, match=cause):
        read_query(text, **options)


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from('"- 茶ガก้한e\u0301\x1b\n')), st.integers(0, 1100))
def test_any_text_finds_itself_in_a_snippet_that_is_plain_text(text, indent):
    if words := tuple(words_of(text)):
        snippet = Snippets({Term(words): 1.0}).of("", "." * indent + text)
        [(start, end), *_] = snippet.highlights
        assert start < end <= len(snippet.text)
        assert not {"\x1b", "\n"} & set(snippet.text)


def test_a_phrase_is_shown_however_far_apart_punctuation_puts_its_words():
    snippet = Snippets({Term(("green", "tea")): 1.0}).of("", "word " * 190 + "Green " + "-" * 600 + " tea")
    [(start, end)] = snippet.highlights
    assert words_of(snippet.text[start:end]) == ["green", "tea"]
