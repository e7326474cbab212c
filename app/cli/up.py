"""The command `up`: all the processes of one machine."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

from longline.cli import options as opt
from longline.cli.services import run_roles
from longline.core.errors import NotFound
from longline.core.settings.model import Settings
from longline.core.timer import Every
from longline.pipeline.stage import OUTAGES
from longline.runtime.endpoint import endpoint_greeting, endpoint_role, endpoint_socket, sign_in_link
from longline.runtime.flower import flower_greeting, flower_role
from longline.runtime.preflight import require_ready
from longline.runtime.processes import runner_lock
from longline.runtime.roles import beat_role, crawl_roles, worker_role
from longline.runtime.run_flags import StoredFlags
from longline.runtime.servers import Servers
from longline.state import tokens
from longline.state.db.engine import transact

_TOKEN_SECONDS = 60.0  # for which its token outlives a command that was killed


def up(delay: opt.Delay = None, settings: opt.Settings = None, data: opt.Data = None) -> None:
    """Run the workers, the dispatcher, beat, Flower, the HTTP API and the console until stopped."""
    given = opt.parse_flags(settings, delay)
    with opt.open_corpus(data, given, create=True) as servers:
        run_everything(servers, given)


def run_everything(
    servers: Servers, given: dict[str, Any], also_each_second: Callable[[], None] = lambda: None
) -> None:
    with ExitStack() as stack:
        flags = stack.enter_context(closing(StoredFlags(servers, given)))
        opt.tell_who_keeps(servers, given)
        chosen = servers.settings()
        require_ready(chosen)
        nobody_expects_the_port = not chosen.callback_url and chosen.serve_port == Settings().serve_port
        listener = stack.enter_context(endpoint_socket(chosen, any_port=nobody_expects_the_port))
        roles = [*crawl_roles(servers, events=True), worker_role(servers, "dispatch"), beat_role(servers)]
        roles += [flower_role(servers, chosen), endpoint_role(servers, listener)]
        runner = stack.enter_context(runner_lock(servers)) if servers.private else None
        token, renew_token = stack.enter_context(_own_token(servers))

        def each_second() -> None:
            flags.renew()
            renew_token()
            if runner:  # `crawl` then uses these workers
                runner.take()
            also_each_second()

        logs = chosen.data_path / "logs"
        greetings = [f"Working on {servers.where}, with logs in {logs}", flower_greeting(chosen)]
        greetings += [endpoint_greeting(chosen, listener), f"Open the console: {sign_in_link(listener, token)}"]
        run_roles(servers, "up", roles, greetings, logs, each_second)


@contextmanager
def _own_token(servers: Servers) -> Iterator[tuple[str, Callable[[], None]]]:
    """It ends with the command, so a link in an old log opens nothing."""
    name, due = f"up-{secrets.token_hex(3)}", Every(_TOKEN_SECONDS / 3)

    def renew() -> None:
        if due():
            transact(servers.engine, lambda db: tokens.renew(db, name, _TOKEN_SECONDS))

    token = transact(servers.engine, lambda db: tokens.add(db, name, "write", _TOKEN_SECONDS))
    try:
        yield token, renew
    finally:
        with suppress(NotFound, *OUTAGES):
            transact(servers.engine, lambda db: tokens.remove(db, name))
