"""Shared lists of links and groups of bands take less room, and say what the plain forms said."""

import random
import signal
import subprocess

import pytest
from msgspec.structs import replace
from pipeline.archive import query
from pipeline.packing import edition, key, packed, scalar, signature, write
from pipeline.rig import LONGLINE, longline, page
from pipeline.test_upgrade import old_corpus
from servers.rig import wait_until
from sqlalchemy import text

from longline.content.fingerprints.band_groups import groups_of, lacks_a_group, spare_bands
from longline.core.urls.keys import host_id
from longline.core.urls.shared_links import MOST_WORDS
from longline.query.document_filters import Filters
from longline.query.graph.edges import edges
from longline.query.report.facts import read_facts
from longline.state import bands, link_lists, page_links, repacking
from longline.state.db import schema
from longline.state.db.engine import open_engine
from longline.state.signatures import SIGNATURE, signature_of

LINK_BYTES = "SELECT sum(octet_length(links) + coalesce(octet_length(nofollow), 0)) FROM pages"
NAMES = [None, "|", "Tea", "tea!", "Tea | Shop", "Knots"]


@pytest.fixture
def engine(by_url):
    engine = open_engine(by_url["LONGLINE_DATABASE_URL"])
    schema.migrate(engine)
    yield engine
    engine.dispose()


def store(connection, host, numbers, targets):
    links = {key(host, number): (packed(key(host, number), targets), None) for number in numbers}
    write(connection, link_lists.share(connection, links))
    return {page: followed for page, (followed, _) in links.items()}


def followed(connection):
    return {page: links for chunk in page_links.followed_links(connection) for page, links in chunk}


def test_any_links_come_back_in_their_order(engine):
    chance, given = random.Random(1), {}
    with engine.begin() as connection:
        for visit in range(40):
            host, links = chance.choice([1, 2**64 - 1]), {}
            start, size = chance.choice([0, 0, 5000, 10_000]), chance.choice([0, 1, 20, 200, MOST_WORDS + 100])
            menu = [key(host if number % 9 else 7, number) for number in range(start, start + size)]
            for number in range(chance.choice([1, 2, 5])):
                own = [f"{chance.choice([host, 7]):016x}{chance.getrandbits(64):016x}" for _ in range(3000)]
                own = own[: chance.choice([0, 1, 2, 30, 3000])]
                mixed = chance.sample(menu + own, len(menu + own) // 2)
                one = key(host, 100 * visit + number)
                links[one] = packed(one, chance.choice([menu + own, mixed])), chance.choice([None, packed(one, mixed)])
            shortened = link_lists.share(connection, links)
            assert all(len(shortened[one][0]) <= len(links[one][0]) for one in links)
            write(connection, shortened)
            given |= links
    link_lists.remove_outdated(engine)
    with engine.connect() as connection:
        read = connection.execute(text(f"SELECT url_id, {page_links.FOLLOWED}, {page_links.NOFOLLOW} FROM pages p"))
        assert {one: (links, others) for one, links, others in read} == given
        assert followed(connection) == {one: links for one, (links, _) in given.items()}
        assert scalar(connection, "SELECT count(*) FROM link_lists") > 2  # full ones were followed by others


def test_a_list_is_never_waited_for_and_goes_only_when_no_page_uses_it(engine):
    old, new = ([key(1, number) for number in range(start, start + MOST_WORDS)] for start in (0, 5000))
    lists = "SELECT array_agg(number ORDER BY number) FROM link_lists"
    with engine.begin() as connection:
        store(connection, 1, [1, 2], old)
        assert scalar(connection, LINK_BYTES) < 2 * len(old) * 8 / 50
        store(connection, 1, [1, 2], new)
        expected = store(connection, 1, [1, 2], [])
    with engine.begin() as slow:
        expected |= store(slow, 1, [3], new)
        link_lists.remove_outdated(engine)
        with engine.begin() as other:
            assert scalar(other, lists) == [2]
            expected |= store(other, 1, [4, 5], new)
    link_lists.remove_outdated(engine)
    with engine.connect() as connection:
        assert (scalar(connection, lists), followed(connection)) == ([2, 3], expected)


def test_pages_that_share_a_band_share_its_groups_key():
    words, keys = edition(random.Random(1), 0), {}
    for names in ((title, headline, heading) for title in NAMES for headline in NAMES for heading in NAMES):
        one = signature(key(1, 1), words, *names)
        assert [band for group in groups_of(one).values() for band in group] == one.bands[1:]
        assert all(keys.setdefault(band, own) == own for own, group in groups_of(one).items() for band in group)


def test_each_band_belongs_to_the_first_page_that_had_it(engine):
    chance, holders, namers, everyone = random.Random(1), {}, {}, []

    def loses(one):
        first_of_its_name = [namers.setdefault(name, one.id) == one.id for name in groups_of(one)]
        spare = [] if first_of_its_name[0] else spare_bands(one)
        holders.update({band: one.id for band in one.bands[1:] if band not in holders and band not in spare})
        return any(holders.get(band, one.id) != one.id for band in one.bands)

    with engine.begin() as connection:
        for visit in range(12):
            new = [
                signature(key(visit, number), edition(chance, chance.randrange(4)), *chance.choices(NAMES, k=3))
                for number in range(10)
            ]
            write(connection, signatures=new)
            assert bands.claim(connection, new) == list(filter(loses, new))
            everyone += new
            assert bands.holders_of(connection, everyone) == holders
        assert {band: one.id for band, one in bands.owners_of(connection, everyone).items()} == holders

        gone = {one.id for one in everyone[::2]}
        bands.release(connection, gone)
        bands.claim(connection, everyone[1::2])
        now = bands.holders_of(connection, everyone)
        assert now.keys() >= {band for one in everyone[1::2] for band in one.bands[1:] if band not in spare_bands(one)}
        assert gone.isdisjoint(now.values())
        assert all(now[band] == holder for band, holder in holders.items() if holder not in gone)
        bands.release(connection, [one.id for one in everyone])

        write(connection, signatures=[alone := signature(key(99, 1), edition(chance, 9), "A name of its own")])
        assert (bands.claim(connection, [alone]), scalar(connection, "SELECT count(*) FROM bands")) == ([], 2)

        # As an earlier release left a page with a headline and no heading.
        words = edition(chance, 8)
        original, copy = signature(key(98, 1), words, "A", "Tea", "Tea"), signature(key(97, 1), words, "B", "Tea")
        copy = replace(copy, sketch=copy.sketch[:-8])
        write(connection, signatures=[original, copy])
        assert (lacks_a_group(copy), bands.claim(connection, [original, copy])) == (True, [copy])


def test_packing_an_old_corpus_goes_on_after_a_kill(by_url, monkeypatch):
    chance, count = random.Random(1), 3 * repacking.STEP + 10
    ids = sorted(key(number % 3, number) for number in range(count))
    menus = {f"{host:016x}": [key(host, number) for number in range(40)] for host in range(3)}
    links = {one: (packed(one, [*menus[one[:16]], key(9, place)]), None) for place, one in enumerate(ids)}
    signatures = [signature(one, edition(chance, n % 500), f"Story {n % 500}") for n, one in enumerate(ids)]
    engine = old_corpus(by_url, "0026", "SELECT")
    with engine.begin() as connection:
        write(connection, links, signatures)
        bands.claim_keys(connection, {one.id: one.bands for one in signatures})
        holders = dict(connection.execute(text("SELECT * FROM bands")).all())
        before = scalar(connection, LINK_BYTES), scalar(connection, "SELECT sum(length(sketch)) FROM pages")
        logged = scalar(connection, "SELECT count(*) FROM change_log")
    schema.migrate(engine)
    needed = {band: holders[band] for one in signatures for band in one.bands[1:] if band not in spare_bands(one)}

    def assert_same():
        with engine.connect() as connection:
            assert followed(connection) == {one: own for one, (own, _) in links.items()}
            assert needed.items() <= bands.holders_of(connection, signatures).items() <= holders.items()
            stored = connection.execute(text(f"SELECT {SIGNATURE} FROM pages p ORDER BY 1"))
            assert list(map(signature_of, stored)) == signatures
            assert scalar(connection, "SELECT count(*) FROM change_log") == logged

    def is_held_up():
        with engine.connect() as connection:
            waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = "
            return scalar(connection, waiting + "'transactionid'")

    for name, value in by_url.items():
        monkeypatch.setenv(name, value)
    with engine.begin() as obstacle:  # the third step has written its pages when it comes to these rows
        obstacle.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
        obstacle.execute(text("SELECT FROM bands WHERE url_id = :id FOR UPDATE"), {"id": ids[2 * repacking.STEP + 5]})
        with subprocess.Popen([*LONGLINE, "migrate"], stderr=subprocess.PIPE, text=True) as first:
            try:
                wait_until(is_held_up)
            finally:
                first.send_signal(signal.SIGKILL)
            assert f"Packing the stored pages: {repacking.STEP} of {count}" in first.stderr.read()
    assert_same()

    second = longline("migrate")
    assert (second.returncode, f"pages: {3 * repacking.STEP} of {count}" in second.stderr) == (0, True)
    assert_same()
    with engine.connect() as connection:
        assert not repacking.is_left(connection)
        assert scalar(connection, LINK_BYTES) < before[0] / 5
        assert scalar(connection, "SELECT sum(length(sketch)) FROM pages") < before[1] * 0.7
        assert scalar(connection, "SELECT count(*) FROM bands") < len(holders) / 2
    engine.dispose()


def test_a_crawled_menu_is_stored_once_and_exported_reported_and_purged(crawl, crawler, site):
    menu = [f"/m{number}" for number in range(30)]
    site.route("/", page(*menu))
    for target in menu[1:]:
        site.route(target, page(*menu))
    batch, engine = crawl(site.url()), crawler._open(create=False).engine
    lists = f"SELECT count(*) FROM link_lists WHERE host_id = {host_id(site.host)}"
    assert query(crawler, lists) != [(0,)]

    exported = {}
    for edge in edges(engine, Filters(batches=(batch._id,))):
        exported.setdefault(edge.source, []).append(edge.target)
    assert exported == {site.url(one): [site.url(to) for to in menu if to != one] for one in ["/", *menu[1:]]}
    [broken] = read_facts(engine, [batch.name], 50).broken.items
    assert (broken.url, broken.holders.total) == (site.url(menu[0]), 30)

    crawler.purge(site.host)
    assert query(crawler, lists) == [(0,)]
