"""The Compare page's charts."""

import math
from collections.abc import Sequence

import plotly.graph_objects as go
import polars as pl
from plotly.subplots import make_subplots

from loupe_app.charts import BAD, GOOD, NEUTRAL, PALETTE, colours, day_axis, show
from loupe_app.text import plain
from loupe_core.analysis.compare import Comparison
from loupe_core.analysis.compare.metrics import SIDES, Result
from loupe_core.analysis.swaps import Swap, daily_shares
from loupe_core.reports import formatting
from loupe_core.reports.compare.tables import metric_row

_HEIGHT, _ROW_HEIGHT, _SHARES_HEIGHT = 300, 32, 140

# A shape for each verdict too, so that colour is not the only signal.
_MARKS = {
    "worse": (BAD, "x"),
    "better": (GOOD, "diamond"),
    "no_change": (NEUTRAL, "circle"),
    "inconclusive": (NEUTRAL, "circle-open"),
}
# The roundest first: where two would be too close, the earlier one is kept.
_RATIO_TICKS = (
    *(2, 0.5, 11, 0.1, 101, 0.01, 1.5, 0.75, 6, 0.25, 3, 1.25),
    *(1.1, 0.9, 1.2, 0.8, 1.05, 0.95, 1.02, 0.98, 1.01, 0.99),
)
_MOST_TICKS = 8
_LEAST_RATIO = 0.01  # A logarithmic axis cannot show 0.


def changes(comparison: Comparison) -> None:
    """Ratios on a logarithmic axis, where a halving is as long as a doubling, and rates in points below them."""
    drawn = [one for one in comparison.metrics if one.change is not None]
    ratios, rates = ([one for one in drawn if one.metric.is_rate == is_rate] for is_rate in (False, True))
    figure = make_subplots(rows=2, row_heights=[max(1, len(ratios)), max(1, len(rates))], vertical_spacing=0.14)
    for row, results, origin in ((1, ratios, 1), (2, rates, 0)):
        if results:
            _panel(figure, results, comparison, row=row, origin=origin)
    ticks = ratio_ticks([x for trace in figure.select_traces(row=1) for x in trace.x], comparison.criteria.margin)
    labels = [f"{tick - 1:+,.0%}" if tick != 1 else "0" for tick in ticks]
    figure.update_xaxes(row=1, type="log", tickvals=ticks, ticktext=labels)
    figure.update_xaxes(row=2, ticksuffix=" pt")
    figure.update_yaxes(autorange="reversed", showgrid=False)
    show(figure.update_layout(showlegend=False), key="changes", height=max(_HEIGHT, _ROW_HEIGHT * len(drawn)))


def ratio_ticks(ratios: Sequence[float], margin: float) -> list[float]:
    """Round changes over the range of the ratios and the margin, far enough apart for their labels."""
    low, high = max(min([1 - margin, *ratios]), _LEAST_RATIO), max([1 + margin, *ratios])
    least_gap = math.log(high / low) / _MOST_TICKS
    ticks = [1.0]
    for tick in _RATIO_TICKS:
        if low <= tick <= high and all(abs(math.log(tick / other)) >= least_gap for other in ticks):
            ticks.append(tick)
    return sorted(ticks)


def _panel(figure: go.Figure, results: Sequence[Result], comparison: Comparison, *, row: int, origin: int) -> None:
    def x(change: float) -> float:
        return max(1 + change, _LEAST_RATIO) if origin else 100 * change

    for place, result in enumerate(results):
        margin = result.metric.margin(comparison.criteria.margin)
        cells, (colour, symbol) = metric_row(result, comparison), _MARKS[result.verdict]
        at = x(result.change or 0)
        # An infinite line would compress the others. So a missing bound is a dotted line that ends just past "no
        # change".
        left, right = min(at, x(-margin)), max(at, x(margin))
        for bound, open_end in ((result.low, left / 1.5 if origin else left * 1.5), (result.high, right * 1.5)):
            is_open = bound is None or (origin and bound <= -1)
            figure.add_scatter(
                x=[at, open_end if is_open else x(bound or 0)],
                y=[plain(cells["title"])] * 2,
                mode="lines",
                line={"color": colour, "width": 2.5, "dash": "dot" if is_open else "solid"},
                hoverinfo="skip",
                row=row,
                col=1,
            )
        figure.add_scatter(
            x=[at],
            y=[plain(cells["title"])],
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 11, "line": {"width": 2, "color": colour}},
            hovertemplate=plain(f"{cells['change']} ({cells['interval']}): {cells['verdict']}") + "<extra></extra>",
            row=row,
            col=1,
        )
        band = {"x0": x(-margin), "x1": x(margin), "y0": place - 0.5, "y1": place + 0.5}
        figure.add_shape(type="rect", **band, fillcolor=NEUTRAL, opacity=0.16, line_width=0, row=row, col=1)
    figure.add_vline(origin, line={"color": NEUTRAL, "width": 1}, row=row, col=1)


def latency(bins: pl.DataFrame) -> None:
    figure = go.Figure()
    spans = [f"{formatting.duration(low)} to {formatting.duration(high)}" for low, high, *_ in bins.iter_rows()]
    for side, colour, dash in zip(SIDES, (NEUTRAL, PALETTE[0]), ("dot", "solid"), strict=True):
        figure.add_scatter(
            x=[*bins["from_ms"] / 1000, bins["to_ms"][-1] / 1000],
            y=[*bins[side], bins[side][-1]],
            name=side.capitalize(),
            mode="lines",
            line={"color": colour, "shape": "hv", "width": 2, "dash": dash},
            fill="tozeroy",
            fillcolor=_translucent(colour),
            hovertext=[*spans, spans[-1]],
            hovertemplate="%{y:.1%} of runs take %{hovertext}<extra></extra>",
        )
    ticks = bins["from_ms"].gather_every(1 + bins.height // _MOST_TICKS, offset=1).round_sig_figs(2)
    figure.update_xaxes(type="log", tickvals=list(ticks / 1000), ticktext=list(map(formatting.duration, ticks)))
    figure.update_yaxes(tickformat=".0%")
    show(figure, key="latency", height=_HEIGHT)


def shares(swap: Swap) -> None:
    rows = daily_shares(swap)
    others = sorted(set(rows["value"]) - {swap.old, swap.new})
    # As in the latency chart, the baseline is grey and the candidate blue.
    colour_of = {**colours([swap.new, *others]), swap.old: _translucent(NEUTRAL)}
    figure = go.Figure()
    for value in (swap.new, swap.old, *others):
        own = rows.filter(value=value)
        figure.add_bar(
            x=own["day"],
            y=own["share"],
            name=plain(value),
            marker_color=colour_of.get(value, NEUTRAL),
            hovertemplate="%{y:.0%} on %{x}<extra>%{fullData.name}</extra>",
        )
    figure.update_xaxes(day_axis(rows["day"].to_list()))
    figure.update_yaxes(tickformat=".0%", range=[0, 1])
    show(figure.update_layout(barmode="stack", bargap=0.1), key="shares", height=_SHARES_HEIGHT)


def _translucent(colour: str) -> str:
    return f"rgba({', '.join(map(str, bytes.fromhex(colour[1:])))}, 0.2)"
