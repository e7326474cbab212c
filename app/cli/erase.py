"""The commands that remove from a corpus: `expire` and `purge`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, reader_may_leave, say
from longline.cli.publish import tell_of_tables
from longline.core.units import count_of

if TYPE_CHECKING:
    from longline.runtime.removal.erasure import PurgeReport


def expire(
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be removed.")] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Remove the versions that are past `retention` now, and free their storage."""
    from longline.runtime.removal import retention  # loads NumPy and the parser, which would slow --help

    with opt.open_corpus(data) as servers:
        report = retention.apply_retention(servers.engine, servers.settings(), dry_run)
    if as_json:
        print_json(report)
    else:
        removed, freed = ("Would remove", "Would free") if dry_run else ("Removed", "Freed")
        lines = [
            f"{removed} {count_of(report.versions, 'version')}, "
            f"{count_of(report.confirmations, 'record')} of 304s and walls, "
            f"and {count_of(report.deletes, 'delete')} of the change feed.",
            f"{freed} {count_of(report.bytes_freed, 'byte')} in {count_of(report.files, 'WARC file')}.",
        ]
        if report.requisites:
            lines.append(f"{removed} {count_of(report.requisites, 'requisite')} that no page needs any more.")
        if report.merged:
            lines.append(f"Merged {count_of(report.merged, 'small object')}.")
        if report.bytes_waiting:
            lines.append(f"Left for a later rewrite: {count_of(report.bytes_waiting, 'byte')}.")
        with reader_may_leave():
            print_lines(lines)
    for trouble in report.troubles:
        say(f"longline: {trouble}")
    if report.troubles:
        raise Exit(1)


def purge(
    target: Annotated[str | None, Argument(metavar="[URL|HOST]", show_default=False)] = None,
    match: Annotated[str | None, Option(metavar="RE", help="The URLs that match, of the host or of all.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be erased.")] = False,
    as_json: opt.AsJson = False,
    data: opt.Data = None,
) -> None:
    """Erase a page, a host's pages or those that match, with every version and its bytes."""
    from longline.runtime.removal import purge as purging

    def announce(expected: "PurgeReport") -> None:
        say(f"This touches {_batches(expected)}.")

    with opt.open_corpus(data) as servers:
        report = purging.purge(servers.engine, servers.settings(), target, match, dry_run=dry_run, announce=announce)
    requisites = f" and {count_of(report.requisites, 'requisite')}" if report.requisites else ""
    erased = f"{count_of(report.urls, 'URL')}{requisites} with {count_of(report.versions, 'version')}"
    if as_json:
        print_json(report)
    elif dry_run:
        print_lines([f"Would purge {erased}, and touch {_batches(report)}."])
    else:
        freed = f"{count_of(report.bytes_freed, 'byte')} in {count_of(report.files, 'WARC file')}"
        print_lines([f"Purged {erased}, and freed {freed}."])
    tell_of_tables(report.tables, data, dry_run)


def _batches(report: "PurgeReport") -> str:
    return ", ".join(f"batch {name} ({count_of(urls, 'URL')})" for name, urls in report.batches.items()) or "no batch"
