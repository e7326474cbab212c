"""Copies, canonical URLs, mirrors and "not found" pages."""

import random
import uuid

from pipeline.rig import fetched, markup, page, paths, tree, verdict

from longline.testweb import Reply, html
from longline.testweb.generated import article


def story(words=400):
    return article(uuid.uuid4().hex, words)


def canonical(target):
    return f'<link rel="canonical" href="{target}">'


def test_an_exact_copy_is_folded_and_its_links_are_followed(crawl, crawler, site):
    same = page("child")
    site.route("/a/", same)
    site.route("/b/", same)
    site.fallback(lambda _: page())
    batch = crawl(site.url("/a/"), site.url("/b/"))
    assert paths(batch, site) == ["/a/", "/a/child", "/b/child"]
    copy = next(document for document in batch.documents(duplicates=True) if document.duplicate_of)
    assert (copy.url, copy.duplicate_of, copy.body) == (site.url("/b/"), site.url("/a/"), same.body)
    assert verdict(crawler, copy.url) == ("duplicate", "exact_duplicate")


def test_a_near_copy_is_folded_and_keeps_its_own_bytes(crawl, crawler, site):
    text = story()
    site.route("/a", html("Tea", text))
    site.route("/a?b", copy := html("Tea", f"{text}\n\n{story(40)}", ["/more"]))
    site.route("/more", page())
    assert paths(crawl(site.url("/a"), site.url("/a?b")), site) == ["/a", "/more"]
    found = crawler.why(site.url("/a?b"))
    assert (found.state, found.reason, found.duplicate_of) == ("duplicate", "near_duplicate", site.url("/a"))
    assert 0.8 <= found.similarity < 1
    assert crawler.document(site.url("/a?b")).body == copy.body


def test_the_threshold_can_be_set(crawl, own_crawler, site):
    text = story()
    site.route("/a", html("Tea", text))
    site.route("/a?b", html("Tea", f"{text}\n\n{story(40)}"))
    batch = crawl(site.url("/a"), site.url("/a?b"), using=own_crawler(near_duplicate_threshold=0.99))
    assert paths(batch, site) == ["/a", "/a?b"]


def test_copies_in_flight_at_once_fold_into_one(crawl, new_site):
    texts = [story() for _ in range(8)]
    sites = [new_site() for _ in range(12)]
    for number, site in enumerate(sites):
        for place, text in enumerate(texts):
            site.route(f"/{number}-{place}", html(f"Story {place}", f"{text}\n\nSeen at shop {number % 6}."))
    progress = crawl(*(site.url(target) for site in sites for target in site.routes())).progress()
    assert (progress.stored, progress.duplicate) == (8, 88)


def test_pages_in_other_scripts_or_without_text_stay_apart(crawl, site):
    chance = random.Random(1)
    for number in range(2):
        site.route(f"/zh{number}", html("", "".join(chr(chance.randrange(0x4E00, 0x5E00)) for _ in range(400))))
        site.route(f"/th{number}", html("", "".join(chr(chance.randrange(0xE01, 0xE2E)) for _ in range(800))))
        site.route(f"/image{number}", markup(f'<img src="/{number}.png">'))
    targets = sorted(set(site.routes()) - {"/sitemap.xml"})
    assert paths(crawl(*map(site.url, targets)), site) == targets


def test_pages_that_share_a_long_template_stay_apart(crawl, site):
    template = f"<div><p>{story()}</p></div><ul><li><a href='/0'>Home</a></ul>"
    for number in range(10):
        site.route(f"/{number}", markup(f"<title>{story(5)}</title>{template}<aside><p>{story(120)}</p></aside>"))
    assert len(paths(crawl(*map(site.url, site.routes())), site)) == 10


def test_canonical_chooses_the_original_and_never_loses_a_page(crawl, crawler, site):
    text = story()
    site.route("/print", html("Tea", text, ["/tea"], head=canonical("/tea")))
    site.route("/tea", html("Tea", text, head=canonical("/tea")))
    site.route("/news/1", page(head=canonical("/news/1")))
    site.route("/news/2", page(head=canonical("/missing")))
    site.route("/news/3", page(head=canonical("/news/1")))
    batch = crawl(*map(site.url, ("/print", "/news/1", "/news/2", "/news/3")))
    assert paths(batch, site) == ["/news/1", "/news/2", "/news/3", "/tea"]
    assert crawler.why(site.url("/print")).duplicate_of == site.url("/tea")
    assert crawler.document(site.url("/news/2")).canonical_url == site.url("/missing")
    assert batch.progress().duplicate == 1


def test_a_duplicate_takes_the_place_of_an_original_that_changes_or_goes(crawl, crawler, site):
    same = page(words=300)
    for target in ("/a", "/b", "/c"):
        site.route(target, same)
    batch = crawl(*map(site.url, site.routes()))
    for target, reply, originals in (("/a", page(), ["/a", "/b"]), ("/b", Reply(status=410), ["/a", "/c"])):
        site.route(target, reply)
        crawler.recrawl(site.url(target))
        assert batch.wait(120)
        assert paths(batch, site) == originals
        assert batch.progress().stored == 2
    assert crawler.document(site.url("/c")).body == same.body


def test_a_batch_of_copies_alone_still_has_a_document(crawl, site):
    same = page()
    for target in ("/a", "/b", "/c"):
        site.route(target, same)
    crawl(site.url("/a"))
    (document,) = crawl(site.url("/b"), site.url("/c")).documents()
    assert (document.url, document.duplicate_of) == (site.url("/b"), site.url("/a"))


def test_a_not_found_page_with_status_200_is_left_out(crawl, crawler, site):
    site.route("/", page("/lost"))
    site.route("/lost", html("Page not found", "Sorry, the page you are looking for does not exist."))
    assert paths(crawl(site.url()), site) == ["/"]
    assert verdict(crawler, site.url("/lost")) == ("skipped", "soft_404")


def mirror_of(original, mirror, targets, own):
    for target in targets:
        mirror.route(target, lambda request: original.reply_to(request))
    mirror.route("/", page(*targets[1:6], *own))
    for target in own:
        mirror.route(target, page())


def test_a_mirror_costs_few_fetches_and_keeps_its_own_pages(crawl, crawler, new_site):
    original, mirror = new_site(), new_site()
    targets, own = tree(original, 1000), [f"/own{number}" for number in range(20)]
    mirror_of(original, mirror, targets, own)
    crawl(original.url())
    batch = crawl(mirror.url())
    assert len(fetched(mirror)) < 150
    assert {document.url for document in batch.documents() if not document.duplicate_of} == set(
        map(mirror.url, ["/", *own])
    )
    spared = next(target for target in reversed(targets) if target not in mirror.targets())
    found = crawler.why(mirror.url(spared))
    assert (found.state, found.reason, found.mirror_of) == ("skipped", "mirror", original.url(""))


def test_a_mirror_that_diverges_is_fetched_after_all(crawl, crawler, new_site):
    original, mirror = new_site(), new_site()
    targets = tree(original, 500)
    tree(mirror, 500)
    mirror_of(original, mirror, targets[:60], [])
    crawl(original.url())
    batch = crawl(mirror.url())
    assert (batch.progress().stored, batch.progress().skipped) == (441, 0)
    assert crawler.why(mirror.url()).mirror_of is None


def test_a_mirror_supplies_a_page_that_its_original_has_lost(crawl, crawler, new_site):
    original, mirror = new_site(), new_site()
    targets = tree(original, 120)
    mirror_of(original, mirror, targets, [])
    first, second = crawl(original.url()), crawl(mirror.url())
    spared = next(target for target in reversed(targets) if target not in mirror.targets())
    mirror.route(spared, page())
    original.route(spared, Reply(status=410))
    crawler.recrawl(original.url(spared))
    assert first.wait(60)
    assert second.wait(60)
    assert verdict(crawler, mirror.url(spared)) == ("stored", None)
