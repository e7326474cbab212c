"""The commands that each run one part of a cluster: `worker`, `beat`, `flower`, `serve` and `migrate`."""

import logging
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from longline.cli import options as opt
from longline.cli.output import print_lines, reader_may_leave
from longline.cli.stop_signals import stop_signals
from longline.core.errors import UsageError
from longline.net.browser.install import require_browser
from longline.pipeline.frontier.host_controls import checked_queue
from longline.runtime.endpoint import ENDPOINT_CONNECTIONS, endpoint_greeting, endpoint_socket
from longline.runtime.flower import flower_greeting, flower_role
from longline.runtime.logs import configure_logging
from longline.runtime.preflight import require_fit_redis, require_ready, require_usable
from longline.runtime.roles import WORKER_ROLES, ProcessRole, beat_role, worker_role
from longline.runtime.run_flags import StoredFlags
from longline.runtime.servers import Servers
from longline.runtime.workers import Workers
from longline.state.db.schema import REVISION
from longline.state.settings.sources import Layers

log = logging.getLogger(__name__)

Address = Annotated[str | None, Option(metavar="IP", help="The address.  [default: 127.0.0.1]")]


def worker(
    role: Annotated[str, Argument(metavar="ROLE", show_default=False)],
    queue: Annotated[str | None, Option(metavar="NAME", help="Fetch only the hosts pinned to this queue.")] = None,
    concurrency: Annotated[
        int | None, Option(metavar="N", min=1, help="Visits or processes at once, whatever the settings say.")
    ] = None,
    settings: opt.Settings = None,
    data: opt.Data = None,
) -> None:
    """Run one part of a cluster: fetch, process or dispatch.

    A cluster needs at least one of each, and `longline beat`. `process` does what the roles parse, dedup, store and
    chores do singly. Pages that need JavaScript need the role render too.
    """
    if role not in WORKER_ROLES:
        raise UsageError(f"unknown role {role!r}: choose one of {', '.join(WORKER_ROLES)}")
    if queue is not None and role != "fetch":
        raise UsageError("--queue is for the role fetch")
    if concurrency and role == "dispatch":
        raise UsageError("a dispatcher has no --concurrency: start another one")
    queue, given = None if queue is None else checked_queue(queue), opt.parse_flags(settings)
    with opt.open_corpus(data, given) as servers, closing(StoredFlags(servers, given)) as flags:
        (require_ready if role in ("process", "store", "chores") else require_usable)(servers.settings())
        if role == "render":
            require_browser(servers.settings())
        started = worker_role(servers, role, concurrency=concurrency, queue=queue)
        run_roles(servers, "worker", [started], [f"Working on {servers.where} as {role}"], None, flags.renew)


def flower(
    address: Address = None,
    port: Annotated[int | None, Option(metavar="N", help="The port.  [default: 5555]")] = None,
    data: opt.Data = None,
) -> None:
    """Show the workers, queues and tasks in Flower: on loopback, unless flower_password is set."""
    with opt.open_corpus(data, _given(flower_address=address, flower_port=port)) as servers:
        run_roles(servers, "flower", [flower_role(servers, servers.settings())], [flower_greeting(servers.settings())])


def beat(data: opt.Data = None) -> None:
    """Schedule recrawls, polls, subscriptions, PageRank, indexing and retention, for workers that run elsewhere."""
    with opt.open_corpus(data) as servers:
        run_roles(servers, "beat", [beat_role(servers)], [f"Scheduling for {servers.where}"])


def serve(
    address: Address = None,
    port: Annotated[int | None, Option(metavar="N", help="The port.  [default: 8480]")] = None,
    data: opt.Data = None,
) -> None:
    """Serve the HTTP API, the console, /healthz and /metrics, and receive what WebSub hubs push."""
    from longline.web import server  # slow to import, and no other command needs it

    given = _given(serve_address=address, serve_port=port)
    with (
        opt.open_corpus(data, given, pool_size=ENDPOINT_CONNECTIONS) as servers,
        endpoint_socket(servers.settings()) as listener,
    ):
        configure_logging(servers.settings(), "serve")
        print_lines([endpoint_greeting(servers.settings(), listener)])
        log.info(
            "the API and the console need a token: `%s --role write`", opt.command_line(data, "tokens", "add", "NAME")
        )
        with suppress(KeyboardInterrupt):
            server.serve(servers, listener)


def migrate(data: opt.Data = None) -> None:
    """Create the schema, or bring it up to date."""
    with opt.open_corpus(data, create=True, upgrade=True) as servers:
        require_fit_redis(servers)
        print_lines([f"{servers.where} has schema {REVISION}, the latest"])


def _given(**values: object) -> dict[str, object]:
    return dict(
        Layers().under({key: value for key, value in values.items() if value is not None}, "the options").values
    )


def run_roles(
    servers: Servers,
    command: str,
    roles: Sequence[ProcessRole],
    greetings: Sequence[str],
    logs: Path | None = None,
    each_second: Callable[[], None] = lambda: None,
) -> None:
    settings = servers.settings()
    require_fit_redis(servers)
    configure_logging(settings, command)
    with stop_signals() as stopped:
        workers = Workers(servers, roles, logs, long_running=True)
        with reader_may_leave():
            print_lines(greetings)
        if command in ("up", "worker") and not settings.contact:
            log.warning("`contact` is not set, so webmasters cannot reach you: `longline config set contact URL`")
        workers.supervise(stopped, each_second)
