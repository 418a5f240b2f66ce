"""Numbers as people read them, the same in commands, pages and reports. An unknown value is a dash, never 0."""

import math
from collections.abc import Sequence
from datetime import date, datetime
from zoneinfo import ZoneInfo

UNKNOWN = "–"
# Describes the runs that the store marks as `trivial`.
NO_AGENT_WORK = "with no agent, model or tool step (such as health checks) or from a replay"

_MAX_NAMES = 5
_MAX_INDENT = 12
_SPARK_BARS = "▁▂▃▄▅▆▇"
_TIMELINE_WIDTH = 24


def text(value: object) -> str:
    return UNKNOWN if value is None else str(value)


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
    """For a figure that has its caveats under it: the amount alone, or why there is none."""
    return cost(None, unpriced_calls, calls_without_usage) if amount is None else usd(amount)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 999.5:
        return f"{milliseconds:.2g} ms" if 0 < milliseconds < 10 else f"{milliseconds:.0f} ms"
    if milliseconds < 99_950:
        return f"{milliseconds / 1000:.{2 if milliseconds < 9995 else 1}f} s"
    minutes, rest = divmod(round(milliseconds / 1000), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def seconds(milliseconds: float | None) -> float | None:
    """JSON gives latencies in seconds."""
    return milliseconds and milliseconds / 1000


def number(value: float | None, *, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{digits}f}"


def percent(share: float | None) -> str:
    """0.125 is 12.5%. A share too small to show is not rounded to nothing."""
    if share is None:
        return UNKNOWN
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def change(relative: float | None, *, signed: bool = True) -> str:
    """0.35 is +35%."""
    if relative is None:
        return UNKNOWN
    sign = _sign(round(relative, 3), True) if signed else ""
    return f"{sign}{abs(relative):,.{1 if abs(relative) < 0.1 else 0}%}"


def points(difference: float | None) -> str:
    """A difference between two rates: 0.012 is +1.2 pt."""
    return UNKNOWN if difference is None else f"{_sign(round(difference, 3), True)}{abs(difference) * 100:.1f} pt"


def hundredths(share: float) -> str:
    """0.125 is 12.5, with no digits added or lost."""
    return f"{share * 100:g}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], separator: str = ", ") -> str:
    """The first few names, and how many more there are."""
    more = len(names) - _MAX_NAMES
    return separator.join(names[:_MAX_NAMES]) + (f", and {more:,} more" if more > 0 else "")


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def timestamp(value: datetime | None, tz: str, *, seconds: bool = True) -> str:
    if value is None:
        return UNKNOWN
    return value.astimezone(ZoneInfo(tz)).strftime("%Y-%m-%d %H:%M:%S" if seconds else "%Y-%m-%d %H:%M")


def short_id(run_id: str) -> str:
    """The start of an id. Jaeger and Zipkin pad short ids with zeros, which tell no two runs apart."""
    padding = len(run_id) - len(run_id.lstrip("0")) if run_id.startswith("0" * 8) else 0
    return run_id[: padding + 12]


def sparkline(heights: Sequence[float]) -> str:
    """One bar for each height from 0 to 1. Only 0 gets the lowest bar."""
    return "".join(_SPARK_BARS[math.ceil(height * (len(_SPARK_BARS) - 1))] for height in heights)


def indented_name(name: str, depth: int) -> str:
    """A step's name at its depth in the tree. Like `timeline`, it is ASCII, so any terminal or log can show it."""
    return ("| " * depth if depth <= _MAX_INDENT else f"| (depth {depth:,}) ") + name


def timeline(start_ms: float, duration_ms: float, total_ms: float) -> str:
    """When a step ran within its run, as `...####.....`."""
    scale = _TIMELINE_WIDTH / total_ms if total_ms else 0
    first = min(_TIMELINE_WIDTH - 1, round(start_ms * scale))
    length = max(1, round((start_ms + duration_ms) * scale) - first)
    return ("." * first + "#" * length).ljust(_TIMELINE_WIDTH, ".")


def _sign(value: float, signed: bool) -> str:
    return "−" if value < 0 else "+" if signed and value > 0 else ""


def count_was(count: int, noun: str) -> str:
    return f"{plural(count, noun)} {'was' if count == 1 else 'were'}"
