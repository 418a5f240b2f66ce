"""The charts as inline SVG, which needs no script and prints as it looks. `report.css` colours them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from html import escape

from loupe_core.reports.costs.charts import Bar
from loupe_core.reports.formatting import usd

_WIDTH, _HEIGHT = 880, 250
_LEFT, _TOP, _BOTTOM = 70, 22, 26


@dataclass(frozen=True)
class _Plot:
    """Dollars from `low` to `high` upwards, and `slots` of equal width across."""

    low: float
    high: float
    slots: int

    def x(self, slot: float) -> float:
        return _LEFT + slot * (_WIDTH - _LEFT) / self.slots

    def y(self, amount: float) -> float:
        return _TOP + (self.high - amount) / (self.high - self.low) * (_HEIGHT - _TOP - _BOTTOM)

    def bar(self, slot: int, low: float, high: float, style: str, hint: str) -> str:
        left, right = self.x(slot + 0.14), self.x(slot + 0.86)
        return (
            f'<rect class="{style}" x="{left:.1f}" y="{self.y(high):.1f}" width="{right - left:.1f}" '
            f'height="{self.y(low) - self.y(high):.2f}"><title>{escape(hint)}</title></rect>'
        )

    def text(self, slot: int, text: str, *, y: float = _HEIGHT - 7, style: str = "axis") -> str:
        return f'<text class="{style}" x="{self.x(slot + 0.5):.1f}" y="{y:.1f}">{escape(text)}</text>'

    def rule(self, amount: float, start: float, end: float, style: str) -> str:
        y = f"{self.y(amount):.1f}"
        return f'<line class="{style}" x1="{self.x(start):.1f}" x2="{self.x(end):.1f}" y1="{y}" y2="{y}"/>'

    def drawing(self, description: str, shapes: Iterable[str]) -> str:
        grid = (
            self.rule(tick, 0, self.slots, "grid")
            + f'<text class="axis tick" x="{_LEFT - 8}" y="{self.y(tick) + 4:.1f}">{_short(tick)}</text>'
            for tick in _ticks(self.low, self.high)
        )
        head = f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="{description}">'
        return "".join([head, *grid, *shapes, "</svg>"])


def waterfall(bars: Sequence[Bar]) -> str:
    plot = _Plot(min(bar.low for bar in bars), max(bar.high for bar in bars) or 1.0, len(bars))
    shapes = []
    for slot, bar in enumerate(bars):
        if slot < len(bars) - 1:
            shapes.append(plot.rule(bar.low if bar.kind == "down" else bar.high, slot + 0.14, slot + 1.14, "link"))
        shapes += [
            plot.bar(slot, bar.low, bar.high, bar.kind, f"{bar.label}: {bar.meaning}"),
            plot.text(slot, bar.text, y=plot.y(bar.high) - 6, style="value"),
            plot.text(slot, bar.label),
        ]
    return plot.drawing("The change in spend, by cause", shapes)


def stacked(series: Mapping[str, Mapping[date, float]], labels: Mapping[date, str], description: str) -> str:
    """One bar for each day or month in `labels`. The n-th series has the class `sN`."""
    slots = {when: slot for slot, when in enumerate(labels)}
    stacks: dict[date, float] = defaultdict(float)
    pieces = []
    for number, (name, amounts) in enumerate(series.items()):
        for when, amount in amounts.items():
            pieces.append((slots[when], stacks[when], stacks[when] + amount, f"s{number}", f"{name}: {usd(amount)}"))
            stacks[when] += amount
    plot = _Plot(0.0, max(stacks.values()), len(labels))
    texts = (plot.text(slot, label) for slot, label in enumerate(labels.values()))
    return plot.drawing(description, [*(plot.bar(*piece) for piece in pieces), *texts])


def _short(amount: float) -> str:
    return usd(amount).removesuffix(".00")


def _ticks(low: float, high: float) -> list[float]:
    """Round amounts, three to six of them."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if (high - low) / (unit * factor) <= 5.5)
    return [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
