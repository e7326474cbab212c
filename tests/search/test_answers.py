"""Stems, prefixes, the parts of names, slips, similar pages, and paging."""

import pytest
from search.rig import url

from longline import UsageError
from longline.core.urls.keys import url_id
from longline.query.search import selection

FILLER = "some other words stand here "


def marked(hit):
    return [hit.snippet[start:end] for start, end in hit.highlights]


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        *(("en", "run", "running"), (None, "city", "Cities"), ("en", "child", "children"), ("en", "walked", "walks")),
        *(("de", "Haus", "Häuser"), ("fr", "manger", "mangées"), ("es", "información", "informaciones")),
        *(("ru", "книга", "книгами"), ("nb", "bil", "bilene"), ("fi", "talo", "talossa")),
    ],
)
def test_the_forms_of_a_word_find_each_other_outside_quotes(shelf, language, one, other):
    shelf.put({"one": f"{FILLER * 50} {one} 1", "other": f"{FILLER * 50} {other} 2"}, language=language)
    assert [marked(hit) for hit in shelf.crawler.search(one)] == [[one], [other]]
    assert [marked(hit) for hit in shelf.crawler.search(other)] == [[other], [one]]
    assert (shelf.find(f'"{one}"'), shelf.find(f"some -{one}")) == (["one"], [])


def test_stems_are_those_of_the_pages_language(shelf):
    for language in ("en", "de", "pl"):
        shelf.put({f"{language}-long": "running Häuser", f"{language}-short": "run Haus"}, language=language)
    for query, found in (("run", "en-long"), ("running", "en-short"), ("Haus", "de-long"), ("häuser", "de-short")):
        hits = shelf.crawler.search(query)
        assert (hits.total, [hit.url for hit in hits[3:]]) == (4, [url(found)])


def test_the_exact_word_comes_first_whatever_else_a_page_has(shelf):
    shelf.put({"exact": f"{FILLER * 500} run", "loud": ("Running", "running runs runFast " * 50), "quiet": "he runs"})
    shelf.find("run")
    shelf.sql("UPDATE ranks SET pagerank = CASE url_id WHEN :id THEN 99 ELSE 0 END", id=url_id(url("loud")))
    shelf.sql("UPDATE corpus SET ranked_at = now()")
    assert shelf.find("run") == ["exact", "loud", "quiet"]


def test_a_prefix_finds_every_word_that_it_begins(shelf):
    shelf.put(
        {
            "once": f"Photosynthesis {FILLER * 2}",
            "often": "photosynthetic " * 4 + FILLER,
            "titled": ("Photosynthèse", FILLER),
            "photo": "A photo of leaves",
            "named": "Call startPhotosynthesis now",
        }
    )
    assert shelf.find("photosynth*") == ["titled", "often", "once", "named"]
    assert shelf.find("photo* -photosynth*") == shelf.find('"photo*"') == ["photo"]
    assert marked(shelf.crawler.search("photosynthesi*")[0]) == ["Photosynthesis"]
    shelf.put({f"p{number}": f"max_size{number} c++" for number in range(120)})
    assert [len(shelf.find(query)) for query in ("size*", "max_si*", "c++*", "size*x", "ma_si*")] == [120] * 3 + [0] * 2


def test_a_name_is_found_by_its_parts(shelf):
    shelf.put({"code": "Call getPilotLicence() first", "prose": "A licence for each pilot"})
    assert shelf.find("pilot licence") == shelf.find("pilots") == ["prose", "code"]
    assert shelf.find("getpilotlicence") == shelf.find('"getPilotLicence"') == shelf.find("PilotLicence") == ["code"]
    assert shelf.find('"pilot"') == ["prose"]
    assert marked(shelf.crawler.search("get licences")[0]) == ["getPilotLicence"]


def test_headings_weigh_less_than_the_title_and_more_than_the_text(shelf):
    text = f"Green\n\n{FILLER * 4}\n\nOolong\n\n{FILLER * 4}"
    shelf.put({"paragraph": text, "titled": ("Oolong", text)}, headings=())
    shelf.put({"heading": text + "and"}, headings={"Green", "Oolong"})
    shelf.put({"guessed": text + FILLER, "sentence": text.replace("Oolong", "Oolong.") + FILLER})  # as of old
    assert shelf.find("oolong") == ["titled", "heading", "guessed", "paragraph", "sentence"]
    assert shelf.find("oolongs")[:1] == ["titled"]
    assert shelf.crawler.search('"green oolong"').total == 0


def test_fuzzy_forgives_slips_and_ranks_what_was_typed_first(shelf):
    shelf.put({"once": f"receive {FILLER * 3}", "often": "receive " * 4, "typed": f"{FILLER * 9} recieve"})
    shelf.put({"far": "recover", "year": "in 2024 an ox", "russian": "большой самовар"})
    assert shelf.find("recieve") == shelf.find('"recieve"', fuzzy=True) == ["typed"]
    assert shelf.find("recieve", fuzzy=True) == ["typed", "often", "once"]
    assert shelf.find("receive -recieve", fuzzy=True) == ["often", "once"]
    assert [marked(hit) for hit in shelf.crawler.search("бальшой сомавар", fuzzy=True)] == [["большой", "самовар"]]
    assert shelf.find("2025", fuzzy=True) == shelf.find("ax", fuzzy=True) == []


@pytest.mark.parametrize(
    ("query", "suggestion"),
    [
        ("gren tea", "green tea"),
        ("gren party", "grey party"),
        ('"Gren tae" -gren site:a.test', '"green tea" -gren site:a.test'),
        ("brulle", "brûlée"),
        ("green team", "green tea"),
        *((query, None) for query in ("green tea", "xylophone", '"tae gren"', "gren site:b.test", "green party")),
    ],
)
def test_a_search_that_finds_nothing_suggests_a_spelling_that_does(shelf, query, suggestion):
    shelf.put({"tea": "Green tea and crème brûlée", "party": "A grey party", "team": "Our team"})
    assert shelf.crawler.search(query).suggestion == suggestion


def test_similar_pages_show_as_one_unless_the_query_tells_them_apart(shelf):
    shelf.put({"leeds": "A nurse in Leeds", "hull": "A nurse in Hull", "other": f"nurse {FILLER * 3}"})
    shelf.put({"york": ("Nurse", "A nurse in York")}, batch="second")
    assert len(shelf.find("nurse")) == 4
    shelf.mark_similar("leeds", "york", "hull")
    assert (shelf.find("nurse"), shelf.crawler.search("nurse", limit=1).total) == (["york", "other"], 2)
    assert shelf.find("nurse hull") == shelf.find("nurse -york -leeds -other") == ["hull"]
    assert sorted(shelf.find("york OR hull")) == ["hull", "york"]
    assert sorted(shelf.find("nurse OR hull")) == ["hull", "other", "york"]
    assert [len(shelf.find("nurse", batch="all")), len(shelf.find("nurse", similar=True))] == [2, 4]


@pytest.mark.parametrize("options", [{}, {"batch": "all"}, {"similar": True}])
@pytest.mark.parametrize("small_batch", [0, 100])
def test_pages_of_hits_join_up_and_each_has_the_total(shelf, monkeypatch, options, small_batch):
    monkeypatch.setattr(selection, "_AT_ONCE", 4)
    monkeypatch.setattr(selection, "_SMALL_BATCH", small_batch)
    for number in range(30):
        shelf.put({f"p{number}": "tea " + FILLER * (number // 4)}, batch="all" if number % 3 else "other")
    shelf.mark_similar("p1", "p2", "p20")
    whole = shelf.find("tea", **options)
    assert len(whole) == {"": 28, "batch": 18, "similar": 30}["".join(options)]
    pages = [shelf.crawler.search("tea", limit=7, offset=offset, **options) for offset in range(0, 42, 7)]
    assert [hit.url for page in pages for hit in page] == list(map(url, whole))
    assert {(page.total, page.total_is_exact, page.suggestion) for page in pages} == {(len(whole), True, None)}


def test_a_total_is_estimated_only_where_many_matches_would_have_to_be_checked(shelf, monkeypatch):
    for name, value in {"_AT_ONCE": 10, "_SMALL_BATCH": 0, "_MOST_COUNTED": 5}.items():
        monkeypatch.setattr(selection, name, value)
    for number in range(40):
        shelf.put({f"p{number}": "tea" + " and" * number}, batch="odd" if number % 2 else "even")
    found = [shelf.crawler.search("tea", limit=2, batch=batch) for batch in (None, "odd")]
    assert [(hits.total, hits.total_is_exact) for hits in found] == [(40, True), (20, False)]


@pytest.mark.parametrize("small_batch", [0, 100])
def test_a_batch_filter_follows_the_database_at_once(shelf, monkeypatch, small_batch):
    monkeypatch.setattr(selection, "_SMALL_BATCH", small_batch)
    shelf.put({"stays": "tea", "leaves": "tea"})
    shelf.put({"leaves": "tea"}, batch="second")
    assert len(shelf.find("tea", batch="all")) == 2
    ours = "batch_id = (SELECT id FROM batches WHERE name = 'all')"
    shelf.sql(f"DELETE FROM members WHERE url_id = :id AND {ours}", id=url_id(url("leaves")))
    assert (shelf.find("tea", batch="all"), shelf.crawler.search("tea", batch="all").total) == (["stays"], 1)


def test_offsets_and_limits_of_any_size(shelf):
    shelf.put({"a": "tea"})
    assert (shelf.find("tea", limit=10**30), shelf.find("tea", offset=10**30)) == (["a"], [])
    for offset in (-1, 1.5, "3", None, True):
        with pytest.raises(UsageError, match="the offset"):
            shelf.find("tea", offset=offset)
