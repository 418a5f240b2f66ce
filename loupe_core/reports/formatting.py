"""Numbers as people read them, the same in commands, pages and reports. An unknown value is a dash, never 0."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

UNKNOWN = "–"
_MOST_NAMES = 5


def usd(amount: float | None, *, signed: bool = False) -> str:
    """Cents, and below ten cents two significant digits, so that two cheap runs do not look the same."""
    if amount is None:
        return UNKNOWN
    size = round(abs(amount), 10)
    digits = min(8, 1 - math.floor(math.log10(size))) if 0 < size < 0.1 else 2
    return f"{_sign(amount, signed) if size else ''}${size:,.{digits}f}"


def cost(amount: float | None, unpriced_calls: int | None, calls_without_usage: int | None) -> str:
    """An amount that says when it leaves out calls that have no price, or no token counts."""
    if unpriced_calls:
        return "no price" if amount is None else f"{usd(amount)} + unpriced"
    if calls_without_usage:
        return "no usage" if amount is None else f"{usd(amount)} + unknown"
    return usd(amount)


def headline_cost(amount: float | None, unpriced_calls: int, calls_without_usage: int) -> str:
    """For a figure whose caveats stand below it: the amount alone, or why there is none."""
    return cost(None, unpriced_calls, calls_without_usage) if amount is None else usd(amount)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 999.5:
        return f"{milliseconds:.2g} ms" if 0 < milliseconds < 10 else f"{milliseconds:.0f} ms"
    if milliseconds < 99_950:
        return f"{milliseconds / 1000:.{2 if milliseconds < 9995 else 1}f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {seconds} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def number(value: float | None, *, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{digits}f}"


def percent(share: float | None) -> str:
    """0.125 is 12.5%. A share too small to show is not rounded to nothing."""
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def change(relative: float | None) -> str:
    """0.35 is +35%."""
    if relative is None:
        return UNKNOWN
    return f"{_sign(round(relative, 3), True)}{abs(relative):,.{1 if abs(relative) < 0.1 else 0}%}"


def points(difference: float | None) -> str:
    """A difference between two rates: 0.012 is +1.2 pt."""
    return UNKNOWN if difference is None else f"{_sign(round(difference, 3), True)}{abs(difference) * 100:.1f} pt"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MOST_NAMES
    return separator.join(names[:_MOST_NAMES]) + (f", and {more:,} more" if more > 0 else "")


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def timestamp(value: datetime | None, tz: str) -> str:
    return UNKNOWN if value is None else f"{value.astimezone(ZoneInfo(tz)):%Y-%m-%d %H:%M:%S}"


def _sign(value: float, signed: bool) -> str:
    return "−" if value < 0 else "+" if signed and value > 0 else ""
