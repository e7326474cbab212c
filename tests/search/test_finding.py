"""What a query finds, in which order, and how it is shown."""

import pytest
from search.rig import url

from longline import LonglineError, UsageError
from longline.core.urls.keys import url_id
from longline.query.search import ranking, selection

FILLER = "some other words stand here "


def test_words_phrases_choices_and_exclusions(shelf):
    shelf.put(
        {
            "green": "Green tea is steamed.",
            "apart": "Tea leaves are green.",
            "coffee": "Coffee is roasted.",
            "split": ("All about green", "Tea is steamed too."),
        }
    )
    assert sorted(shelf.find("tea green")) == ["apart", "green", "split"]
    assert shelf.find('"green tea"') == shelf.find('"green tea is steamed"') == ["green"]
    assert shelf.find('"about green tea is"') == shelf.find('"tea green"') == shelf.find("tea zebra") == []
    assert sorted(shelf.find("leaves OR roasted")) == ["apart", "coffee"]
    assert shelf.find('tea -"is steamed"') == ["apart"]
    assert shelf.find("'; DROP TABLE pages; -- %s :a \\") == []


def test_any_script_is_found_and_shown_as_the_page_spells_it(shelf):
    cases = {
        "CREME brulee": ("Une Crème brûlée, s'il vous plaît", ["Crème", "brûlée"]),
        "naïve": ("A NAIVE idea", ["NAIVE"]),
        "绿茶": ("我们每天都喝绿茶和咖啡", ["绿茶"]),
        "猫": ("吾輩は猫である", ["猫"]),
        "京都": ("秋に京都へ行きます", ["京都"]),
        "ガイド": ("旅のｶﾞｲﾄﾞです", ["ｶﾞｲﾄﾞ"]),
        "ชาเขียว": ("ฉันชอบดื่มชาเขียวทุกวัน", ["ชาเขียว"]),
        "서울": ("저는 서울에서 삽니다", ["서울"]),
        "iphone 手机": ("新款iPhone手机发布", ["iPhone手机"]),
        "c++": ("Written in C++, mostly", ["C++"]),
    }
    shelf.put({f"p{number}": text for number, (text, _) in enumerate(cases.values())})
    shelf.put({"near": "茶绿 東京。都会 C 가서 울다"})
    for query, (text, marked) in cases.items():
        [hit] = shelf.crawler.search(query)
        assert (hit.snippet, [hit.snippet[start:end] for start, end in hit.highlights]) == (text, marked)


def test_titles_rare_words_repeats_and_neighbours_weigh_more(shelf):
    shelf.put({f"usual{number}": f"common {FILLER * 3}" for number in range(8)})
    shelf.put(
        {
            "once": ("Notes", f"oolong {FILLER * 3}"),
            "thrice": ("Notes", f"oolong oolong oolong {FILLER * 3}"),
            "titled": ("Oolong", FILLER * 3),
            "scattered": f"black {FILLER * 3} pepper",
            "together": f"black pepper {FILLER * 3}",
        }
    )
    assert shelf.find("oolong") == ["titled", "thrice", "once"]
    assert shelf.find("common OR oolong")[:3] == ["titled", "thrice", "once"]
    assert shelf.find("black pepper") == ["together", "scattered"]
    titled = shelf.crawler.search("oolong", limit=1)[0]
    assert (titled.snippet, titled.highlights, titled.document.text) == ((FILLER * 3).strip(), [], FILLER * 3)


def test_a_phrase_of_words_that_most_of_a_large_corpus_has_counts_once(shelf, monkeypatch):
    shelf.put({"once": "of the one and only", "twice": "of the of the only", "apart": "the end of"})
    assert shelf.find('"of the"') == ["twice", "once"]
    monkeypatch.setattr(ranking, "_COMMON", 2)
    one, other = shelf.crawler.search('"of the"')
    assert one.score == other.score


def test_link_scores_order_equal_pages_and_are_followed(shelf):
    shelf.put({"one": "tea", "other": "tea", "titled": ("Tea", "tea")})
    shelf.find("tea")
    for best, rest in (("one", "other"), ("other", "one")):
        shelf.sql("UPDATE ranks SET pagerank = CASE url_id WHEN :id THEN 0.9 ELSE 0.05 END", id=url_id(url(best)))
        shelf.sql("UPDATE corpus SET ranked_at = now()")
        assert shelf.find("tea") == ["titled", best, rest]


def test_filters(shelf):
    hosts = ["b.test", "www.b.test:8080", "docs.b.test", "ab.test", "xn--bcher-kva.test", "[::1]", "localhost"]
    bare, www, docs, _, books, six, local = pages = [f"http://{host}/" for host in hosts]
    shelf.put(dict.fromkeys(pages, "tea"))
    shelf.put({"german": "tea"}, language="de", batch="second")
    assert {*shelf.find("tea", host="B.test")} == {*shelf.find("tea", host="https://www.b.test/")} == {bare, www}
    assert {*shelf.find("tea", host=["bücher.test", "::1,localhost"])} == {books, six, local}
    assert {*shelf.find("tea site:b.test")} == {bare, www, docs}
    assert {*shelf.find("tea -site:test")} == {six, local}
    assert shelf.find("tea", language="de-AT") == shelf.find("tea", batch="second") == ["german"]
    assert shelf.find("tea", language="de", batch="all") == shelf.find("tea", host="nowhere.test") == []
    assert shelf.find("tea", host=[]) == shelf.find("tea", language=[]) == []
    with pytest.raises(LonglineError, match="no batch named 'third'"):
        shelf.find("tea", batch="third")
    for limit in (0, -1, 1.5, "3", None):
        with pytest.raises(UsageError, match="the limit"):
            shelf.find("tea", limit=limit)


@pytest.mark.parametrize("small_batch", [0, 100])
def test_a_batch_is_searched_whole_though_others_hold_the_best_pages(shelf, monkeypatch, small_batch):
    for name, value in {"_AT_ONCE": 3, "_SMALL_BATCH": small_batch}.items():
        monkeypatch.setattr(selection, name, value)
    for number in range(12):
        shelf.put({f"p{number}": "tea " + FILLER * number}, batch="ours" if number in (1, 8, 11) else "theirs")
    shelf.put({"copy2": "tea", "copy9": "tea"}, batch="ours")
    for number in (2, 9):
        ids = {"copy": url_id(url(f"copy{number}")), "original": url_id(url(f"p{number}"))}
        shelf.sql("UPDATE pages SET state = 'duplicate', original = :original WHERE url_id = :copy", **ids)
        shelf.sql("UPDATE members SET state = 'duplicate' WHERE url_id = :copy", **ids)
    assert shelf.find("tea", batch="ours") == ["p1", "p2", "p8", "p9", "p11"]
    assert shelf.find("tea", batch="ours", limit=4) == ["p1", "p2", "p8", "p9"]


def test_nothing_is_lost_late_in_a_long_page(shelf):
    long_word = "x" * 5000
    text = " ".join(f"the w{number % 40_000}" for number in range(120_000)) + f" {long_word} and the Very énd"
    shelf.put({"long": text, "empty": "", "short": "the very beginning"})
    assert len(text) > 2**20
    assert shelf.find(long_word) == shelf.find('"the w39999 the w0"') == ["long"]
    [hit] = shelf.crawler.search('"the very end"')
    assert hit.snippet == "…and the Very énd"


def test_the_snippet_shows_the_rare_word_and_stays_text(shelf):
    shelf.put({"a": "The start. " + FILLER * 200 + "A \x1b[2J\u202e zebra\n\ngrazes. " + FILLER * 50, "b": "the"})
    [hit] = shelf.crawler.search("the zebra")
    assert "A \ufffd[2J\ufffd zebra grazes." in hit.snippet
    assert (hit.snippet[0], hit.snippet[-1], len(hit.snippet) <= 202) == ("…", "…", True)
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["zebra"]
