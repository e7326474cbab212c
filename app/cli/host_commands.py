"""The command `hosts`."""

import shlex
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from longline.cli import access_options as access
from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, say, table
from longline.cli.pause import Host
from longline.cli.reprocess import tell_of_outdated
from longline.cli.walls import accept
from longline.content.seeds.seed_arguments import given_host
from longline.core.durations import seconds_of
from longline.core.errors import UsageError
from longline.core.queue_names import PINNED_QUEUE_PREFIX
from longline.core.settings.model import Settings
from longline.core.units import count_of
from longline.pipeline.frontier import host_controls
from longline.pipeline.frontier.access_options import given_access
from longline.query.host_list import HostSummary, list_hosts, under_rules
from longline.query.rule_list import PatternRules, list_rules
from longline.state.request_log import logged_requests
from longline.state.worker_registry import FetchWorker, WorkerRegistry, route_of

hosts = Typer()
hosts.command("accept")(accept)


@hosts.callback(invoke_without_command=True)
def _hosts(context: Context, as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the hosts, with their queues, gaps and states; change and look into one."""
    if opt.hand_down(context):
        return
    with opt.open_corpus(data) as servers:
        settings, workers = servers.settings(), WorkerRegistry(servers.redis, servers.prefix).live()
        found = (_described(host, settings, workers) for host in list_hosts(servers.engine, settings))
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
    described = vars(under_rules(host, settings.controls)) | {"queue": queue}
    if rule.queue and workers and route is None and not (rule.paused or rule.blocked):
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
    content: Annotated[
        list[str] | None, Option(metavar="CSS|default", help="Its pages' main text is all that this matches.")
    ] = None,
    drop: Annotated[list[str] | None, Option(metavar="CSS|default", help="Leave this out of the text.")] = None,
    field: Annotated[
        list[str] | None, Option(metavar="NAME=CSS[@ATTR]", help="Give its documents a field. NAME= removes it.")
    ] = None,
    login: access.Login = None,
    login_field: access.LoginFields = None,
    cookies: access.Cookies = None,
    header: access.Headers = None,
    ignore: access.Ignore = None,
    data: opt.Data = None,
) -> None:
    """Change how a host is treated, be it known yet or not. Options that take CSS or a NAME can be repeated."""
    if bad := next((one for one in field or () if "=" not in one), None):
        raise UsageError(f"--field needs NAME=CSS, not {bad!r}")
    fields = {name: rule for name, _, rule in (one.partition("=") for one in field or ())}
    way_in = given_access(
        host, login, access.login_fields(login_field), cookies, access.headers(header), ignore or None
    )
    change = host_controls.given_change(host, delay, queue, head, content or None, drop or None, fields, way_in)
    with opt.open_corpus(data, create=bool(change.selectors or change.fields or way_in)) as servers:
        change.carry_out(servers.engine)
        for line in access.advice(change.pattern, way_in):
            say(line)
        workers = WorkerRegistry(servers.redis, servers.prefix).live()
        if change.rule.get("queue") and all(worker.queue != queue for worker in workers):
            meanwhile = "an ordinary worker serves it" if servers.settings().queue_fallback else "its hosts wait"
            say(f"Until `longline worker fetch --queue {queue}` runs, {meanwhile}.")
        if change.selectors or change.fields:
            tell_of_outdated(servers, data, change.pattern)


@hosts.command("rules")
def _rules(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """List the pauses, blocks, delays, queues, site rules and credentials that were set, but no secret."""
    with opt.open_corpus(data) as servers, servers.engine.connect() as connection:
        found = list_rules(connection, servers.settings())
    if as_json:
        for rules in found:
            print_json(rules.as_record())
    else:
        print_lines(table([("PATTERN", "PAUSED", "BLOCKED", "DELAY", "QUEUE", ""), *map(_rules_row, found)]))


def _rules_row(rules: PatternRules) -> tuple[object, ...]:
    rule, options = rules.rule, shlex.join(chain(*rules.site.as_options(), *rules.access))
    return rules.pattern, "yes" * rule.paused, "yes" * rule.blocked, rule.delay, rule.queue, options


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
