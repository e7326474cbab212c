"""The command `hosts`."""

import shlex
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Annotated, Any

from sqlalchemy import Connection
from typer import Argument, Context, Option, Typer

from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, say, table
from longline.cli.pause import Host
from longline.content.seeds.seed_arguments import given_host
from longline.core.durations import seconds_of
from longline.core.errors import UsageError
from longline.core.queue_names import PINNED_QUEUE_PREFIX
from longline.core.settings.controls import EVERY_HOST, patterns_of
from longline.core.settings.model import Settings
from longline.core.settings.values import convert
from longline.core.units import count_of
from longline.pipeline.frontier import host_controls
from longline.query.overview import HostSummary, list_hosts
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule
from longline.state.hosts import set_head_first
from longline.state.request_log import logged_requests
from longline.state.worker_registry import FetchWorker, WorkerRegistry, route_of

hosts = Typer()
_NONE = ("", "default")


@hosts.callback(invoke_without_command=True)
def _hosts(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the hosts, with their queues, gaps and states; change and look into one."""
    if opt.hand_down(context):
        return
    with opt.open_corpus(data) as servers:
        settings, workers = servers.settings(), WorkerRegistry(servers.redis, servers.prefix).live()
        found = (_described(host, settings, workers) for host in list_hosts(servers.engine, settings.delay))
        if as_json:
            for host in found:
                print_json(host)
            return
        columns = ("host", "state", "queued", "pages", "gap", "queue")
        rows = (
            (*map(host.get, columns), host["mirror_of"] and f"mirror of {host['mirror_of']}", host["trouble"])
            for host in found
        )
        print_lines(table(chain([(*map(str.upper, columns), "", "")], rows)))


def _described(host: HostSummary, settings: Settings, workers: list[FetchWorker]) -> dict[str, Any]:
    rule = settings.controls.of(host.host)
    route = route_of(host.host, rule.queue, workers, settings.queue_fallback)
    queue = PINNED_QUEUE_PREFIX + rule.queue if rule.queue else route and route.queue
    described = vars(host) | {"queue": queue}
    if rule.blocked:
        return described | {"state": "blocked", "trouble": f"longline block {settings.controls.blocking(host.host)}"}
    if rule.paused:
        rules = settings.controls.rules
        pattern = next(own for own in patterns_of(host.host) if own in rules and rules[own].paused)
        command = shlex.join(["longline", "resume", *[pattern] * (pattern != EVERY_HOST)])
        return described | {"state": "paused", "trouble": f"until `{command}`"}
    if rule.queue and workers and route is None:
        return described | {"trouble": f"it waits for `longline worker fetch --queue {rule.queue}`"}
    return described


@hosts.command("set")
def _set(
    host: Annotated[str, Argument(metavar="HOST", help="A host, or *.DOMAIN.", show_default=False)],
    delay: Annotated[
        str | None, Option(metavar="S|default", help="Its gap, in place of the setting. A longer Crawl-delay wins.")
    ] = None,
    queue: Annotated[str | None, Option(metavar="NAME|default", help="Pin it to the queue of this name.")] = None,
    head: Annotated[
        bool | None, Option("--head/--no-head", help="Recrawl with HEAD first: for a server that ignores conditions.")
    ] = None,
    data: opt.Data = None,
) -> None:
    """Change how a host is treated, be it known yet or not."""
    pattern = host_controls.given_pattern(host)
    changes: dict[str, object] = {}
    if delay is not None:
        changes["delay"] = None if delay in _NONE else convert("delay", delay, "--delay")
    if queue is not None:
        changes["queue"] = None if queue in _NONE else host_controls.checked_queue(queue)
    if head is None and not changes:
        raise UsageError("say what to change: --delay, --queue or --head")
    if head is not None and pattern.startswith("*"):
        raise UsageError("--head is for one host, not for a pattern")

    def change(connection: Connection) -> None:
        change_rule(connection, pattern, **changes)
        if head is not None:
            set_head_first(connection, pattern, head)

    with opt.open_corpus(data) as servers:
        transact(servers.engine, change)
        if changes.get("queue") and all(w.queue != queue for w in WorkerRegistry(servers.redis, servers.prefix).live()):
            meanwhile = "an ordinary worker serves it" if servers.settings().queue_fallback else "its hosts wait"
            say(f"Until `longline worker fetch --queue {queue}` runs, {meanwhile}.")


@hosts.command("rules")
def _rules(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the pauses, blocks, delays and queues that were set."""
    columns = ("paused", "blocked", "delay", "queue")
    with opt.open_corpus(data) as servers:
        rules = sorted(servers.settings().controls.rules.items())
    found = [(pattern, *rule[:4]) for pattern, rule in rules if rule[:4] != (False, False, None, None)]
    if as_json:
        for row in found:
            print_json(dict(zip(("pattern", *columns), row, strict=True)))
    else:
        rows = [(pattern, "yes" * paused, "yes" * blocked, *rest) for pattern, paused, blocked, *rest in found]
        print_lines(table([("PATTERN", *map(str.upper, columns)), *rows]))


@hosts.command("log")
def _log(
    host: Host,
    since: Annotated[str | None, Option(metavar="AGE", help="All requests of the last 2h or 7d, say.")] = None,
    last: Annotated[
        int | None, Option(metavar="N", min=1, max=10**9, help="The last so many.  [default: 1000]")
    ] = None,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Show what was asked of a host, and when."""
    name = given_host(host)
    start = None if since is None else datetime.now(UTC) - timedelta(seconds=seconds_of(since, "--since"))
    with opt.open_corpus(data) as servers:
        found = logged_requests(servers.engine, name, start, last or (None if start else 1000))
        if (first := next(found, None)) is None:
            say(
                f"No request to {name} is in the log. Each subdomain is a host of its own: `longline hosts` lists them."
            )
        elif as_json:
            for request in chain([first], found):
                print_json(request)
        else:
            heading = ("TIME (UTC)", "GAP", "SECONDS", "ANSWER", "BYTES", "FROM", "REQUEST")
            print_lines(table(chain([heading], map(_log_row, chain([first], found)))))


def _log_row(request: dict[str, Any]) -> tuple[object, ...]:
    return (
        f"{request['at']:%Y-%m-%d %H:%M:%S.%f}"[:-3],
        None if request["gap"] is None else f"{request['gap']:.3f}",
        f"{request['seconds']:.3f}",
        str(request["status"] or request["error"]),
        request["bytes"],
        request["machine"],
        f"{request['method']} {request['url']}",
    )


@hosts.command("refresh-robots")
def _refresh_robots(host: Host, data: opt.Data = None) -> None:
    """Have a host's robots.txt read again before anything else is asked of it."""
    name = given_host(host)
    with opt.open_corpus(data) as servers:
        queued = host_controls.refresh_robots(servers.engine, name)
    lines = [f"The robots.txt of {name} will be read again before its next page."]
    print_lines([*lines, f"Queued {count_of(queued, 'URL')} that the old rules had refused."] if queued else lines)
