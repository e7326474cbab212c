"""A site that has bad days, with the batch that crawls it."""

from longline.testweb.outages import ChangingSite


class Crawled(ChangingSite):
    def start(self, crawler):
        self.crawler = crawler
        return self.again()

    def again(self, **options):
        self.site.log.clear()
        self.batch = self.crawler.enqueue([self.site.url()], **options)
        assert self.batch.wait(120)
        return self

    def recrawl(self, *targets):
        self.site.log.clear()
        self.crawler.recrawl(map(self.site.url, targets or self.pages))
        assert self.batch.wait(120)

    def texts(self):
        return {one.url.removeprefix(self.site.url("")): one.text for one in self.batch.documents(duplicates=True)}

    def is_stored_as_served(self):
        texts, live = self.texts(), {target: page for target, page in self.pages.items() if not page.head}
        return texts.keys() == live.keys() and all(page.text in texts[target] for target, page in live.items())

    def why(self, target):
        return self.crawler.why(self.site.url(target))

    def sql(self, statement):
        with self.crawler._open().engine.begin() as connection:
            host = f"(SELECT id FROM hosts WHERE name = '{self.site.host}')"
            result = connection.exec_driver_sql(statement.replace(":host", host))
            return result.all() if result.returns_rows else None

    def standing(self):
        return [kind for (kind,) in self.sql("SELECT kind FROM walls WHERE host_id = :host AND phase = 'standing'")]

    def skip_waits(self):
        self.site.log.clear()
        self.sql("""
            UPDATE walls SET probe_at = now(),
                evidence = jsonb_set(CAST(evidence AS jsonb), '{probe_at}', to_jsonb(now()))
            WHERE host_id = :host AND probe_at IS NOT NULL;
            UPDATE hosts SET walled_until = NULL WHERE id = :host;
            UPDATE frontier SET due_at = now() WHERE host_id = :host;
            UPDATE lanes SET ready_at = now(), soon = true WHERE host_id = :host AND ready_at IS NOT NULL
        """)
        assert self.batch.wait(120)

    @property
    def leaves(self):
        return list(self.pages)[1:]
