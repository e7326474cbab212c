from base64 import b64decode
from itertools import combinations

import pytest
from text.pages import SCRIPTS, page, paragraphs, prose, read, words

from longline.content.fingerprints.minhash import BANDS, DEFAULT_THRESHOLD, fingerprint, match, text_hash
from longline.content.text.content import EXTRACTORS, Content
from longline.core.errors import LonglineError
from longline.state.signatures import inflated

STORY = paragraphs(prose(n) for n in range(6))


def similarity(html_a, html_b, host_b="site.test", threshold=DEFAULT_THRESHOLD):
    """As the crawler sees it: pages that share no band are never compared."""
    a, b = fingerprint(read(html_a)), fingerprint(read(html_b, f"http://{host_b}/other"))
    if not a or not b or set(a.bands).isdisjoint(b.bands):
        return None
    assert match(a.sketch, b.sketch, threshold) == match(b.sketch, a.sketch, threshold)
    return match(a.sketch, b.sketch, threshold)


def story(text, extra=""):
    return page(f"<main><p>{''.join(text)}</p>{extra}</main>")


def named(title, heading):
    return page(f"<main><h1>{heading}</h1>{STORY}</main>", title)


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("length", [150, 600, 3000])
class TestShares:
    def test_another_advert_date_menu_and_a_fiftieth_of_the_words(self, script, length):
        for seed in range(10):
            text = words(seed, length, script)
            copy = text.copy()
            copy[25::50] = words("new", length // 50, script)
            other = story(copy, f"<p>4 May 2024</p><div class=advert>{prose('advert')}</div>").replace("Menu", "Go")
            assert similarity(story(text, "<p>3 May 2024</p>"), other)

    def test_a_tenth_is_a_banner(self, script, length):
        for seed in range(10):
            text = words(seed, length, script)
            assert similarity(story(text), story(words("banner", length // 10, script) + text[length // 10 :]))

    def test_two_thirds_in_common_is_another_page(self, script, length):
        for seed in range(10):
            text = words(seed, length, script)
            shared = text[: length * 2 // 3]
            assert not similarity(story(text), story(shared))
            assert not similarity(story(text), story(shared + words("own", length // 3, script)))


def test_the_threshold_is_the_share_of_text_in_common():
    text = words(1, 1000)
    pages = story(text), story(text[:900] + words(2, 100))
    assert similarity(*pages) == pytest.approx(0.9, abs=0.04)
    assert similarity(*pages, threshold=0.97) is None
    assert similarity(pages[0], pages[0], threshold=1) == 1


def test_chinese_thai_and_picture_pages_all_stay():
    pages = [story(prose(seed, 200, script)) for script in ("chinese", "thai") for seed in (1, 2)]
    pages += [page(f'<img src="/{n}.jpg">') for n in (1, 2)]
    assert not any(similarity(a, b) for a, b in combinations(pages, 2))


@pytest.mark.parametrize("one_title", [False, True])
def test_articles_in_an_aside_under_a_long_consent_notice_all_stay(one_title):
    notice = f'<div class="consent"><p>{prose("consent", 400)}</p></div>'
    pages = [page(f"{notice}<aside><p>{prose(n, 120)}</p></aside>", "Site" if one_title else n) for n in range(10)]
    assert not any(similarity(a, b) for a, b in combinations(pages, 2))
    assert all(prose(n, 120) in read(html).text for n, html in enumerate(pages))


@pytest.mark.parametrize("heading", ["", "<h1>Story {}</h1>"])
def test_they_stay_when_nothing_marks_the_notice(heading):
    notice = f"<div><p>{prose('consent', 400)}</p></div>"
    pages = [page(f"{notice}<aside>{heading.format(n)}<p>{prose(n, 120)}</p></aside>", f"Story {n}") for n in range(10)]
    assert not any(similarity(a, b) for a, b in combinations(pages, 2))
    assert all(prose(n, 120) in read(html).text for n, html in enumerate(pages))


@pytest.mark.parametrize(
    "body",
    [
        "",
        "<img src=a>",
        f"<p>{prose(1, 20)}</p>",
        f"<p>{prose(1, 15, 'chinese')}</p>",
        f"<p>{prose(1, 15, 'thai')}</p>",
        f"<p>{'again ' * 500}</p>",
        f"<img src=a><div class=cookies><p>{prose(1, 400)}</p></div>",
        f"<img src=a><div class=footer><p>{prose(1, 400)}</p></div>",
    ],
    ids=["empty", "picture", "short", "chinese", "thai", "one word", "notice", "footer"],
)
def test_a_page_with_little_of_its_own_has_no_fingerprint(body):
    assert fingerprint(read(page(body))) is None


def test_an_article_under_a_misleading_name_folds():
    html = page(f'<main><h1>News</h1><div class="story pagination-first">{STORY}</div></main>')
    assert similarity(html, html) == 1


def test_one_text_with_different_discussions_stays_twice():
    a, b = (page(f"<main>{STORY}</main><div class=comments><p>{prose(seed, 200)}</p></div>") for seed in "ab")
    assert not similarity(a, b)


@pytest.mark.parametrize(
    ("one", "other", "host", "folds"),
    [
        (("Harbour shut | Gazette", "Harbour shut"), ("Harbour shut - Post", "Harbour shut"), "post.test", True),
        (("Harbour shut | Gazette", "Harbour shut"), ("Harbour shut | Gazette", "Harbor shut"), "site.test", True),
        (("Harbour shut | Gazette", "Harbour shut"), ("Harbor shut | Gazette", "Harbour shut"), "site.test", True),
        (("Linen shirt | Red", "Linen shirt"), ("Linen shirt | Blue", "Linen shirt"), "site.test", False),
        (("Shop", "Red shirt"), ("Shop", "Blue shirt"), "site.test", False),
        (("Red or blue", "Red linen shirt"), ("Red or blue", "Blue linen shirt"), "site.test", False),
        (("Notes on 3.1", "Notes on 3.1"), ("Notes on 3.2", "Notes on 3.2"), "site.test", False),
        (("Using C", "Using C"), ("Using C++", "Using C++"), "post.test", False),
    ],
)
def test_the_names_must_agree(one, other, host, folds):
    assert bool(similarity(named(*one), named(*other), host)) == folds


@pytest.mark.parametrize("host", ["site.test", "post.test"])
@pytest.mark.parametrize(
    "pair",
    ["-18 18", "−18 18", "–18 +18", "1.5 15", "1,5 1-5", "1:5 1,5", "C++ C#", "A- A+", "+/-5 +5", "5' 5\"", "12V 18V"],
)
def test_signs_and_figures_tell_names_apart(pair, host):
    title = "Upright freezer for the garage"
    one, other = (f"{title} {sign}" for sign in pair.split())
    assert not similarity(named(one, one), named(other, other), host)
    assert not similarity(named(one, one), named(other, one), host)
    assert not similarity(named(title, one), named(title, other), host)


@pytest.mark.parametrize(
    ("one", "other"),
    [("Freezer -18 C", "Freezer −18 C"), ("It's a “no-go”: why", 'It’s a "no go" – why?'), ("1914–18", "1914-18")],
)
def test_typography_does_not(one, other):
    assert similarity(named(one, one), named(other, other)) == 1


def test_the_extractor_makes_no_difference():
    assert len({fingerprint(read(named("Title", "Heading"), extractor=name)) for name in EXTRACTORS}) == 1


@pytest.mark.parametrize("damage", [lambda sketch: sketch[:-1], lambda sketch: b"\x09" + sketch[1:], lambda _: b""])
def test_a_damaged_sketch_is_an_error(damage):
    sketch = fingerprint(read(named("Title", "Heading"))).sketch
    with pytest.raises(LonglineError, match="damaged, or from a newer version"):
        match(sketch, damage(sketch), DEFAULT_THRESHOLD)


# These values are in users' databases. If this test fails, mend the code and not the values.
@pytest.mark.parametrize(
    ("pattern", "digest", "sketch_digest", "first_band", "last_band"),
    [
        (
            "Boat {} left the harbourmaster, again and again. ",
            "c7041d589947f758a9caef5c8ad9af86",
            "09b017520e9b6e985447e708c9de6f88",
            1794564879283593380,
            -1403857048714216148,
        ),
        (
            "Größe {} ЛОДКА ушла λιμάνι 😀 ",
            "22f2cb562f55ea05f88e35424258e00e",
            "11a0ea6717ffac67eb90985a56c9f227",
            1732957542170719097,
            9010774126035608408,
        ),
        (
            "第{}条船离开了港口。ふねがでた",
            "cf40150c3c9a6a1060a6e3264c992597",
            "716bab21ece066453f42651823d5ef54",
            -6698050985777645920,
            555319982310904381,
        ),
        (
            "เรือลำที่{}ออกจากท่า ",
            "e2d6c51d2943b391880c752003b4b096",
            "c41feba05d8d518f393110827ea88691",
            2749246664378521438,
            -1819542660172738605,
        ),
    ],
)
def test_stored_values_never_change(pattern, digest, sketch_digest, first_band, last_band):
    text = "".join(map(pattern.format, range(60)))
    names = {"headline": "Boats", "heading": "The 2 boats", "site": "site.test", "subheading": "Sails", "priced": True}
    texts = {"side_text": text[:99], "dropped_text": text[99:200], "entry_text": text[:150]}
    found = fingerprint(Content("Boats | Gazette", None, None, None, text, text, False, **texts, **names))
    assert text_hash(text).hex() == digest
    assert text_hash(f"{found.sketch.hex()} {found.bands}").hex() == sketch_digest
    assert (len(found.bands), found.bands[0], found.bands[-1]) == (BANDS, first_band, last_band)


def test_a_sketch_of_the_first_format_reads_as_todays():
    stored = b64decode(
        "/2P0/506uee2GL/ZluYjDEjg2bTIjww0BYz/tRhB9H2vk8eBVBiDSf+5ik6byz6nmCUWMSw+wbCs77kMA8NNToZgPcYbzAwMa0szbjOxMPxT"
        "7AC6LGbReoaDDn4M2usm/v7LMO9Jnoj4bFWGp+uadzHEMJzyvpHqM09kErflZmXtNQwMhZcZGLgcrqav9WHYGsrAkM3A4HvizeQJ/n4MDA4M"
        "G1VDbjAwPNZUY2B6+F8xsadjdyyzQsz9Jz0K+urWDMoM64JrFqhoMPSWPWLIDT7GW8FgHsCwloEh9SiDPAPDEgYbHwYGG20LhssM2xlcGU4f"
        "BvvtE0M/A4MLw3swO5lhJgeIEd3O4M7g8utU916GSQwnGRi2Mlx5waBLZBg0EwiDdVQPgyd0C4MG7Qa/mm1BTAA="
    )
    text = " ".join(f"Boat {number} left the harbour." for number in range(60))
    names = {"headline": "Boats", "side_text": "Ferries run on the hour"}
    assert (
        inflated(stored) == fingerprint(Content("Boats | Gazette", None, None, None, text, text, False, **names)).sketch
    )
