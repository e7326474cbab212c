"""The commands that hold a running crawl back: `pause`, `resume`, `block` and `unblock`."""

from typing import Annotated

from typer import Argument

from longline.cli import options as opt
from longline.cli.output import print_lines
from longline.core.settings.controls import EVERY_HOST
from longline.pipeline.frontier import host_controls
from longline.state.db.engine import transact
from longline.state.host_rules import change_rule

AnyHost = Annotated[str, Argument(metavar="[HOST]", help="A host, or *.DOMAIN.", show_default=False)]
Host = Annotated[str, Argument(metavar="HOST", show_default=False)]


def pause(host: AnyHost = EVERY_HOST, data: opt.Data = None) -> None:
    """Send no more requests, to any host or to one, until `resume`."""
    pattern = host_controls.given_pattern(host)
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: change_rule(db, pattern, paused=True))
    print_lines([f"Paused {_named(pattern)}"])


def resume(host: AnyHost = EVERY_HOST, data: opt.Data = None) -> None:
    """Lift the pause of the whole crawl, or of one host. Blocks stay."""
    pattern = host_controls.given_pattern(host)
    with opt.open_corpus(data) as servers:
        changed = transact(servers.engine, lambda db: change_rule(db, pattern, paused=False))
        left = servers.settings.refresh().controls
    name = pattern.removeprefix("*.")
    lines = [f"Resumed {_named(pattern)}" if changed else f"There was no pause of {_named(pattern)}"]
    if pattern == EVERY_HOST and left.paused_hosts:
        lines.append(f"Still paused, until `longline resume HOST`: {', '.join(left.paused_hosts)}")
    elif left.of(name).paused:
        lines.append("A wider pause still holds it: `longline hosts rules` lists them")
    if domain := left.blocking(name):
        lines.append(f"It is still blocked, until `longline unblock {domain}`")
    print_lines(lines)


def block(host: Host, data: opt.Data = None) -> None:
    """Never ask a host or its subdomains for anything again. What is stored stays; `purge` erases it."""
    pattern = host_controls.domain_pattern(host)
    with opt.open_corpus(data) as servers:
        transact(servers.engine, lambda db: change_rule(db, pattern, blocked=True))
    lines = [f"Blocked {pattern[2:]} and its subdomains"]
    if pattern.startswith("*.www."):
        lines.append(f"That does not cover {pattern[6:]} itself: `longline block {pattern[6:]}` does")
    print_lines(lines)


def unblock(host: Host, data: opt.Data = None) -> None:
    """Lift a block, and queue the URLs that it kept out."""
    pattern = host_controls.domain_pattern(host)
    with opt.open_corpus(data) as servers:
        changed = host_controls.unblock(servers.engine, servers.settings, pattern)
        wider = servers.settings.refresh().controls.blocking(pattern[2:])
    lines = [f"Unblocked {pattern[2:]}" if changed else f"There was no block of {pattern[2:]}"]
    print_lines([*lines, f"It is still blocked, until `longline unblock {wider}`"] if wider else lines)


def _named(pattern: str) -> str:
    return "the crawl" if pattern == EVERY_HOST else pattern
