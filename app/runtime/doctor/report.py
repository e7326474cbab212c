"""What the doctor found, and how a check says it."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from longline.core.errors import LonglineError
from longline.core.plain_text import one_line
from longline.state.db.engine import cause_of

Status = Literal["ok", "warning", "error", "skipped"]


class Check(Struct, frozen=True):
    name: str
    status: Status
    detail: str


class DoctorReport(Struct, frozen=True):
    ok: bool  # no check has the status "error"
    checks: list[Check]


class Doubt(LonglineError):
    """A crawl can run, but something else may not."""


class Skipped(LonglineError):
    """There is nothing to check."""


class Checklist:
    def __init__(self) -> None:
        self._checks: list[Check] = []

    def run(self, name: str, check: Callable[[], str], needs: str | None = None) -> None:
        """`check` says what it found, or raises. It is skipped if the one that it `needs` could not be made."""
        status: Status
        try:
            if needs and not self.passed(needs):
                raise Skipped(f"see {needs}")
            status, detail = "ok", check()
        except Exception as error:  # whatever fails, the other checks must still run
            status = "warning" if isinstance(error, Doubt) else "skipped" if isinstance(error, Skipped) else "error"
            detail = cause_of(error)
        self._checks.append(Check(name, status, one_line(detail, 1000)))

    def passed(self, name: str) -> bool:
        return any(check.name == name and check.status in ("ok", "warning") for check in self._checks)

    def report(self) -> DoctorReport:
        return DoctorReport(all(check.status != "error" for check in self._checks), self._checks)
