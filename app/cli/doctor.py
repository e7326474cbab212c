"""`longline doctor`."""

from typer import Exit

from longline.cli import options as opt
from longline.cli.output import print_json, print_lines, reader_may_leave, say, table
from longline.state.settings.sources import local_layers


def doctor(as_json: opt.AsJson = False, data: opt.Data = None) -> None:
    """Check the servers, the storage, the clocks and the browser from this machine. Exits with 1 on an error."""
    from longline.runtime.doctor.examination import examine  # slow to import, and the help does not need it

    report = examine(local_layers().located(data, None, None, "--data"), say)
    with reader_may_leave():  # the exit code must still tell
        if as_json:
            print_json(report)
        else:
            print_lines(table((check.status, check.name, check.detail) for check in report.checks))
    if not report.ok:
        raise Exit(1)
