"""The stage that a render worker runs, between parse and dedup, for the visits that need it."""

from functools import partial
from typing import TYPE_CHECKING

from longline.core.errors import LonglineError
from longline.core.parse_results import PageResult, ParseResult
from longline.core.queue_names import Ticket
from longline.core.settings.batch_settings import for_batch
from longline.core.settings.model import Settings
from longline.core.urls.resolve import host_of
from longline.net.browser.browser_messages import NotRendered, Postponed
from longline.net.browser.install import require_browser
from longline.pipeline.render.browser_cookies import cookies_for_scripts, with_cookies, without_secrets
from longline.pipeline.render.relay import Relay, Send
from longline.pipeline.render.render_job import RenderJob, needs_render
from longline.pipeline.render.rendered_page import as_it_came, with_dom, with_fields, without_dom
from longline.pipeline.stage import Stages
from longline.plugins.active import require_loadable
from longline.state import visits
from longline.state.connections import SERVER_ERRORS, Connections

if TYPE_CHECKING:
    from longline.net.browser.renderer import Renderer


class RenderStage(Stages):
    def __init__(self, servers: Connections, send: Send) -> None:
        super().__init__(servers)
        self._renderer: Renderer | None = None
        self._relay = Relay(servers, send)

    def render(self, ticket: Ticket) -> Ticket | None:
        """None ends the chain: the visit was taken back, or another worker has it, or it must wait."""
        payload, job = self.payload(ticket), RenderJob(self.servers.redis, self.servers.prefix, ticket)
        with job.held() as ours:
            if not (ours and job.is_open()):
                return None
            try:
                results = self._each(payload.parsed_and_folds()[0], job, ticket)
            except (Postponed, *SERVER_ERRORS):  # the dispatcher sends the visit again
                return None
            if results is None:
                return None
            payload.put_parsed(results)
            payload.mark_working(self.servers.settings().lease_seconds)
            job.end()
        return ticket

    def _each(self, pages: list[ParseResult], job: RenderJob, ticket: Ticket) -> list[ParseResult] | None:
        """The pages may be of several hosts. None if their visits were taken back."""
        results: list[ParseResult] = []
        for page in pages:
            with self.servers.engine.connect() as connection:
                batch = visits.batch_of(connection, ticket["visit"])
            if batch is None:
                return None
            settings = page.target.settings(for_batch(self.servers.settings(), batch[1]))
            if not (isinstance(page, PageResult) and page.extracted):
                results.append(page)
                continue
            if not needs_render(page, settings):
                results.append(with_fields(page, settings) if page.extracted.fields_pending else page)
                continue
            require_loadable(settings)
            try:
                results.append(self._once(page, job, batch[0], settings))
            except (Postponed, *SERVER_ERRORS):
                job.put_back(page.target.id)
                # Left without a result, it stays queued. Waiting would hold up other hosts, and fill max_in_flight.
                controls = self.servers.settings().controls
                if controls.paused or not controls.of(host_of(page.target.url)).paused:
                    raise
        return results

    def _once(self, page: PageResult, job: RenderJob, batch_id: int, settings: Settings) -> PageResult:
        earlier = job.result(page.target.id)
        if isinstance(earlier, PageResult):
            return earlier
        job.begin_page(page.target.id)
        result = without_dom(page, "the render worker died") if earlier else self._render(page, batch_id, settings)
        result = with_fields(result, settings)
        job.end_page(result)
        return result

    def _render(self, page: PageResult, batch_id: int, settings: Settings) -> PageResult:
        assert page.archived
        load = partial(self._relay.load, batch_id, page.target, page.archived.capture)
        if settings.controls.of(host_of(page.target.url)).paused:
            raise Postponed
        cookies = cookies_for_scripts(self.servers.engine, page.target.url, settings)
        try:
            answer = with_cookies(as_it_came(page, settings), cookies)
            rendered = self._ready().render(page.target.url, answer, load, settings)
            return with_dom(page, without_secrets(rendered, cookies), settings)
        except NotRendered as error:
            return without_dom(page, str(error))
        except LonglineError as error:
            self.report(f"cannot render pages: {error}")
            return without_dom(page, str(error))

    def _ready(self) -> "Renderer":
        if self._renderer is None:
            require_browser(self.servers.settings())
            from longline.net.browser.renderer import Renderer  # needs the extra

            self._renderer = Renderer()
        return self._renderer
