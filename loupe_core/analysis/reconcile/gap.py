"""Split the gap between the bill and the traces into its causes. What the evidence does not show stays unexplained."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date

from loupe_core.analysis.pricing import find_listing
from loupe_core.analysis.reconcile.cells import Cell, Key, has_same_tokens, sampling_error_usd
from loupe_core.analysis.reconcile.discounts import Findings

_OTHER_NAME = ""  # The name for all traced models that are not on the bill.
_UNUSUAL_DAY = 0.05  # A day is named if it has this much more billed traffic than traced.


@dataclass
class Line:
    """One provider, project and model for the month. The four causes sum to `billed_usd - traced_usd`.

    Attributes:
        untraced_days: The days that hold the untraced traffic, if only some do.
        has_tokens: The bill counts its tokens.
    """

    provider: str | None
    project: str | None
    model: str | None
    billed_usd: float
    traced_usd: float
    traced_calls: int
    calls_without_cost: int
    has_tokens: bool
    rates: float = 0.0
    sampled: float = 0.0
    untraced: float = 0.0
    untraced_days: list[date] = field(default_factory=list)

    @property
    def unexplained(self) -> float:
        return self.billed_usd - self.traced_usd - self.rates - self.sampled - self.untraced


def split_gap(cells: Iterable[Cell], findings: Findings) -> list[Line]:
    groups: dict[Key, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.key._replace(day=None)].append(cell)
    with_models = {key.provider for key, own in groups.items() if key.model and not _is_fee(own)}
    lines = {}
    for key, own in groups.items():
        line = lines[key] = _line(key, own)
        is_sampled = any(cell.sampled_out_usd for cell in own)  # A sample can miss a whole day.
        is_missing = [not cell.traced and not is_sampled for cell in own]
        if key.model or key.provider not in with_models:  # Among lines with a model, one with none could be anything.
            line.untraced = math.fsum(cell.billed_usd for cell, missing in zip(own, is_missing, strict=True) if missing)
        rest = [cell for cell, missing in zip(own, is_missing, strict=True) if not missing]
        for part in ([cell for cell in rest if cell.excess], [cell for cell in rest if not cell.excess]):
            _add_causes(line, part, findings)
        days = [cell.key.day for cell in own if cell.key.day and _looks_untraced(cell, is_sampled)]
        line.untraced_days = sorted(days) if len(days) < sum(bool(cell.billed_usd) for cell in own) else []
    _doubt_untraced(lines, groups)
    return sorted(
        lines.values(), key=lambda one: (-one.billed_usd, -one.traced_usd, one.project or "", one.model or "")
    )


def _line(key: Key, cells: list[Cell]) -> Line:
    traced = [one for cell in cells for one in cell.traced]
    billed = [line for cell in cells for line in (*cell.amounts, *cell.counts)]
    names = {one.model for one in traced if one.model} or {line.model for line in billed if line.model}
    return Line(
        key.provider,
        key.project,
        key.model and ", ".join(sorted(names)),
        billed_usd=math.fsum(cell.billed_usd for cell in cells),
        traced_usd=math.fsum(cell.traced_usd for cell in cells),
        traced_calls=sum(one.calls for one in traced),
        calls_without_cost=sum(one.calls_without_cost for one in traced),
        has_tokens=any(cell.excess for cell in cells),
    )


def _add_causes(line: Line, cells: list[Cell], findings: Findings) -> None:
    """`cells` either all have billed tokens, or none has."""
    if not any(cell.billed_usd for cell in cells):
        return
    factors = [(cell, findings.factors.get(cell.key, 1.0)) for cell in cells]
    line.rates += math.fsum(cell.traced_usd * (factor - 1) for cell, factor in factors)
    line.sampled += math.fsum(cell.sampled_out_usd * factor for cell, factor in factors)
    if not (found := [(cell.excess, factor) for cell, factor in factors if cell.excess]):
        return
    beyond = math.fsum(cell.billed_usd - cell.whole_usd * factor for cell, factor in factors)
    excess, low, high = (
        math.fsum(getattr(one, name) * factor for one, factor in found) for name in ("usd", "low_usd", "high_usd")
    )
    is_rough, rounding = any(one.is_rough for one, _ in found), sum(cell.rounding_usd for cell in cells)
    if has_same_tokens(cells):
        line.rates += beyond - excess
    elif abs(excess) < sampling_error_usd(cells):
        line.sampled += excess
        line.rates += 0.0 if is_rough else beyond - excess
    elif excess > 0 and not is_rough and sum(one.input_tokens + one.output_tokens for one, _ in found) > 0:
        has_right_rates = all(
            (cell.key.provider or one.provider) in findings.confirmed for cell in cells for one in cell.traced
        )
        low, high = (low, high) if has_right_rates else (excess, excess)
        line.untraced += beyond if low - rounding <= beyond <= high + rounding else excess


def _looks_untraced(cell: Cell, is_sampled: bool) -> bool:
    if not cell.traced:
        return cell.billed_usd > 0 and not is_sampled
    return bool(cell.excess and cell.excess.usd > max(_UNUSUAL_DAY * cell.whole_usd, sampling_error_usd([cell])))


def _doubt_untraced(lines: dict[Key, Line], groups: dict[Key, list[Cell]]) -> None:
    """Traffic may only seem untraced, because its calls are traced under another project, day or name, or with no cost.

    So as much as the traces have of such calls is taken off, and becomes unexplained.
    """
    unmatched: dict[tuple[str | None, str | None], float] = defaultdict(float)
    billed_models = {(key.provider, key.model) for key, line in lines.items() if line.billed_usd}
    for key, cells in groups.items():
        model = (key.provider, key.model)
        is_named = key.model is None or model in billed_models
        unmatched[model if is_named else (key.provider, _OTHER_NAME)] += _not_on_bill_usd(cells)
    for key, line in sorted(lines.items(), key=lambda item: -item[1].untraced):
        if line.calls_without_cost:
            priced = line.traced_calls - line.calls_without_cost
            blind_usd = line.traced_usd / priced * line.calls_without_cost if priced > 0 else math.inf
            line.untraced = max(0.0, line.untraced - blind_usd)
        is_known = line.traced_calls or _is_fee(groups[key]) or (line.model and find_listing(key.provider, line.model))
        for model_name in (key.model, None, *([] if is_known else [_OTHER_NAME])):  # A call may record no model.
            pool = (key.provider, model_name)
            doubted = max(0.0, min(line.untraced, unmatched[pool]))
            line.untraced, unmatched[pool] = line.untraced - doubted, unmatched[pool] - doubted


def _not_on_bill_usd(cells: list[Cell]) -> float:
    absent = sum(cell.whole_usd for cell in cells if not cell.billed_usd)
    fewer = [cell for cell in cells if cell.billed_usd and cell.excess]
    shortfall = -sum(cell.excess.usd for cell in fewer if cell.excess)
    return absent + (shortfall if shortfall > sampling_error_usd(fewer) else 0.0)


def _is_fee(cells: list[Cell]) -> bool:
    return any(line.kind == "fee" for cell in cells for line in cell.amounts)
