"""The stage that a render worker runs, between parse and dedup, for the visits that need it."""

from functools import partial
from typing import TYPE_CHECKING

from sqlalchemy import text

from longline.core.errors import LonglineError
from longline.core.outcomes import Outcome
from longline.core.queue_names import Ticket
from longline.core.urls.resolve import host_of
from longline.net.browser.browser_messages import NotRendered, Postponed
from longline.net.browser.install import require_browser
from longline.pipeline.policies.render_policy import FIELDS_PENDING
from longline.pipeline.render.relay import Relay, Send
from longline.pipeline.render.render_job import Detour, needs_render
from longline.pipeline.render.rendered_page import as_it_came, with_dom, with_fields, without_dom
from longline.pipeline.stage import Stages
from longline.plugins.active import require_loadable
from longline.state.connections import SERVER_ERRORS, Connections

if TYPE_CHECKING:
    from longline.net.browser.renderer import Renderer

_BATCH = text("SELECT batch_id FROM visits WHERE parcel = :token LIMIT 1")


class Rendering(Stages):
    def __init__(self, servers: Connections, send: Send) -> None:
        super().__init__(servers)
        self._renderer: Renderer | None = None
        self._relay = Relay(servers, send)

    def render(self, ticket: Ticket) -> Ticket | None:
        """None ends the chain: the visit was taken back, or another worker has it, or it must wait."""
        parcel, detour = self.parcel(ticket), Detour(self.servers.redis, self.servers.prefix, ticket)
        with detour.held() as ours:
            if not (ours and detour.is_open()):
                return None
            try:
                outcomes = self._each(parcel.parsed_and_folds()[0], detour, ticket)
            except (Postponed, *SERVER_ERRORS):  # the dispatcher sends the visit again
                return None
            if outcomes is None:
                return None
            parcel.put_parsed(outcomes)
            parcel.mark_working(self.servers.settings().lease_seconds)
            detour.end()
        return ticket

    def _each(self, pages: list[Outcome], detour: Detour, ticket: Ticket) -> list[Outcome] | None:
        """The pages may be of several hosts. None if their visits were taken back."""
        outcomes = []
        for page in pages:
            settings = self.servers.settings()
            if not needs_render(page, settings):
                outcomes.append(with_fields(page, settings) if page.read_by == FIELDS_PENDING else page)
                continue
            require_loadable(settings)
            with self.servers.engine.connect() as connection:
                batch_id = connection.scalar(_BATCH, {"token": ticket["visit"]})
            if batch_id is None:
                return None
            try:
                outcomes.append(self._once(page, detour, batch_id))
            except (Postponed, *SERVER_ERRORS):
                detour.put_back(page.target.id)
                # Left without an outcome, it stays queued. Waiting would hold up other hosts, and fill max_in_flight.
                controls = self.servers.settings().controls
                if controls.paused or not controls.of(host_of(page.target.url)).paused:
                    raise
        return outcomes

    def _once(self, page: Outcome, detour: Detour, batch_id: int) -> Outcome:
        earlier = detour.result(page.target.id)
        if isinstance(earlier, Outcome):
            return earlier
        detour.begin_page(page.target.id)
        outcome = without_dom(page, "the render worker died") if earlier else self._render(page, batch_id)
        outcome = with_fields(outcome, self.servers.settings())
        detour.end_page(outcome)
        return outcome

    def _render(self, page: Outcome, batch_id: int) -> Outcome:
        assert page.capture
        settings, load = self.servers.settings(), partial(self._relay.load, batch_id, page.target, page.capture)
        if settings.controls.of(host_of(page.target.url)).paused:
            raise Postponed
        try:
            rendered = self._ready().render(page.target.url, as_it_came(page, settings), load, settings)
            return with_dom(page, rendered, settings)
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
