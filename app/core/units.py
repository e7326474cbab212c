"""Numbers as a reader wants them."""

_TIMES = ((86_400, "day"), (3600, "h"), (60, "min"), (1, "s"))


def duration(seconds: float) -> str:
    for size, unit in _TIMES:
        if seconds >= size * 0.9995:
            amount = _rounded(seconds / size)
            return f"{amount} {unit}{'s' if unit == 'day' and amount != '1' else ''}"
    return f"{_rounded(seconds * 1000)} ms" if seconds else "0 s"


def byte_size(count: float) -> str:
    return _scaled(count, (" B", " kB", " MB", " GB", " TB"))


def short_number(count: float) -> str:
    return _scaled(count, ("", "k", "M", "G"))


def share(part: int, whole: int) -> str:
    percent = 100 * part / whole
    return "<0.1%" if 0 < percent < 0.1 else ">99.9%" if 99.9 < percent < 100 else f"{percent:.1f}%"


def _scaled(count: float, units: tuple[str, ...]) -> str:
    for unit in units[:-1]:
        if count < 999.5:
            return _rounded(count) + unit
        count /= 1000
    return _rounded(count) + units[-1]


def _rounded(amount: float) -> str:
    return f"{amount:,.0f}" if amount >= 10 else f"{amount:.1f}".removesuffix(".0")


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
