"""Whatever a few sites do to their copies and versions, the groups stay whole and the feed stays in step."""

import random
import uuid

from sqlalchemy import text

from longline.testweb import Reply, html
from longline.testweb.generated import article

BROKEN_TIES = text("""
    SELECT count(*) FROM pages p WHERE
        original IS NOT NULL AND NOT EXISTS (SELECT FROM pages WHERE url_id = p.original AND state = 'stored')
        OR similar_to IS NOT NULL AND (state <> 'stored' OR NOT EXISTS (
            SELECT FROM pages WHERE url_id = p.similar_to AND state = 'stored' AND similar_to IS NULL))
        OR stands_in_for IS NOT NULL AND NOT EXISTS (SELECT FROM pages WHERE url_id = p.stands_in_for AND failing)
        OR state <> 'stored' AND url_id IN (SELECT url_id FROM bands)
""")


def test_groups_stay_whole_through_changes_errors_and_purges(crawl, own_crawler, new_site):
    crawler = own_crawler(parse_processes=1)  # in a race with its original's recovery, a copy is left unfolded
    chance, sites = random.Random(2), [new_site() for _ in range(3)]
    stories = {name: article(name, 300) for name in (uuid.uuid4().hex for _ in range(3))}
    places = [(site, f"/{number}") for site in sites for number in range(15)]

    def change(site, target):
        name, status = chance.choice(list(stories)), chance.choice([200] * 6 + [403, 410])
        head = chance.choice(["", "", "<!-- again -->", '<link rel="canonical" href="/0">'])
        story = html(name, f"{stories[name]}\n\nEdition {chance.randrange(3)}.", head=head)
        site.route(target, story if status == 200 else Reply(status=status))
        return site.url(target)

    batch, index, cursor = crawl(*(change(*place) for place in places), using=crawler), {}, 0
    for _ in range(6):
        feed = crawler.changes(cursor)
        index |= {change.url: change.document for change in feed}
        cursor = feed.cursor
        hosts = [site.host for site in sites]
        live = {one.url: one for one in crawler.documents(host=hosts)}
        told = {url: one for url, one in index.items() if one and one.host in hosts}
        assert {url: one.similar_to for url, one in told.items()} == {url: one.similar_to for url, one in live.items()}
        titles = {one.title for one in batch.documents(duplicates=True)}
        assert {one.title for one in batch.documents(distinct=True)} == titles
        healthy = [one.content_hash for one in live.values() if not crawler.why(one.url).rule]
        assert len(healthy) == len(set(healthy))
        with crawler._reading() as connection:
            assert connection.scalar(BROKEN_TIES) == 0

        crawler.purge(chance.choice(sorted(live)))
        crawler.recrawl([change(*place) for place in chance.sample(places, 15)])
        assert batch.wait(60)
