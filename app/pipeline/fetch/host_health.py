"""How a host's failures turn into pauses: a few short ones, then parking for ever longer."""

from dataclasses import dataclass

from longline.core.reasons import Reason
from longline.core.visit import LeasedHost

BACK_OFF_AFTER = 3  # failures in a row
_SHORT_PAUSES = (1.0, 2.0, 5.0, 15.0)
_FIRST_PARKING = 600.0
LONGEST_PAUSE = 86_400.0
# The server answered, so that its robots.txt can be read says nothing of whether it has recovered.
_OVERLOADS = (Reason.RETRY_AFTER, Reason.OVERLOADED, Reason.LOGIN)


@dataclass(slots=True)
class HostHealth:
    failures: int
    trouble: Reason | None
    detail: str | None
    status: int | None  # that made it seem overloaded
    answering_origin: str | None
    pause: float = 0.0  # the host is left alone for this long after the visit

    @classmethod
    def of(cls, host: LeasedHost) -> "HostHealth":
        return cls(host.failures, host.trouble, host.trouble_detail, host.trouble_status, host.answering_origin)

    @property
    def needs_probe(self) -> bool:
        """Whether to try robots.txt before any page, so that a dead host costs its URLs none of their tries."""
        return self.failures >= BACK_OFF_AFTER and self.trouble not in _OVERLOADS

    @property
    def needs_page_probe(self) -> bool:
        return self.failures >= BACK_OFF_AFTER and self.trouble is Reason.OVERLOADED and self.status != 429

    def answered(self, origin: str) -> None:
        self.failures, self.trouble, self.detail, self.status, self.pause = 0, None, None, None, 0.0
        self.answering_origin = origin

    def failed(self, trouble: Reason, detail: str, *, at_once: bool = False) -> None:
        """`at_once` backs off now, where a first and a second failure would otherwise pass."""
        self.failures = max(self.failures + 1, BACK_OFF_AFTER if at_once else 0)
        self.trouble, self.detail, self.status = trouble, detail, None
        step = self.failures - BACK_OFF_AFTER
        if step >= len(_SHORT_PAUSES):
            self.pause = min(_FIRST_PARKING * 2 ** min(step - len(_SHORT_PAUSES), 10), LONGEST_PAUSE / 4)
        elif step >= 0:
            self.pause = _SHORT_PAUSES[step]

    def overloaded(self, status: int) -> None:
        self.failed(Reason.OVERLOADED, f"HTTP {status}", at_once=status == 429)
        self.status = status

    def cannot_log_in(self, detail: str, *, parks: bool, at_least: float = 0.0) -> None:
        """`parks` is for what only a user can mend. To look whether one has is cheap, so that pause does not grow."""
        self.failed(Reason.LOGIN, detail, at_once=True)
        self.pause = _FIRST_PARKING if parks else self.pause
        if at_least > self.pause:
            self.trouble, self.pause = Reason.RETRY_AFTER, min(at_least, LONGEST_PAUSE)

    def asked_to_wait(self, seconds: float, detail: str) -> None:
        self.failed(Reason.RETRY_AFTER, detail)
        self.pause = max(self.pause, min(seconds, LONGEST_PAUSE), _SHORT_PAUSES[0])
