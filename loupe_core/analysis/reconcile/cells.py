"""The unit that is compared: what the bill and the traces say of one provider, project, model and day."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from typing import NamedTuple

from loupe_core.analysis.pricing import PriceBook, Rates, rates_on
from loupe_core.analysis.reconcile.names import model_key
from loupe_core.analysis.reconcile.traced import Traced
from loupe_core.schema.bills import BillLine, Tokens

SAME_TOKENS = 0.005  # Counts that differ by less than this share are taken to be the same traffic.
_SAME_USD = 0.003
_SAMPLING_ERRORS = 3  # A sample's estimate may be this many standard errors from the truth.


class Key(NamedTuple):
    """A part is None if the bill does not give it. `model` is a `model_key`."""

    provider: str | None
    project: str | None
    model: str | None
    day: date | None


@dataclass
class Excess:
    """The tokens that were billed minus those that the traces account for, and what they are worth.

    Attributes:
        usd: At the user's prices. If the bill does not count cached tokens, the same share as in the traces is assumed.
        low_usd, high_usd: The same, if all of the excess input was cached, or none of it.
        is_rough: The model or its rates are unknown, so the amounts say little.
    """

    input_tokens: float = 0.0
    output_tokens: float = 0.0
    usd: float = 0.0
    low_usd: float = 0.0
    high_usd: float = 0.0
    list_usd: float = 0.0
    is_rough: bool = False


@dataclass
class Cell:
    """Lines are added first. Then `settle` works out the other fields, which are sums.

    Attributes:
        is_estimated: The bill has only tokens for this day, so `billed_usd` is what they cost at the user's prices.
        excess: None if the bill has no tokens here.
    """

    key: Key
    amounts: list[BillLine] = field(default_factory=list)
    counts: list[BillLine] = field(default_factory=list)
    traced: list[Traced] = field(default_factory=list)
    is_estimated: bool = False
    billed_usd: float = 0.0
    traced_usd: float = 0.0
    sampled_out_usd: float = 0.0
    variance: float = 0.0
    excess: Excess | None = None

    def settle(self, prices: PriceBook, month: date) -> None:
        self.traced_usd = math.fsum(one.usd for one in self.traced)
        self.sampled_out_usd = math.fsum(one.sampled_out_usd for one in self.traced)
        self.variance = math.fsum(one.variance for one in self.traced)
        counted = {line.tokens is not None for line in self.amounts if line.usd}
        is_complete = bool(self.counts) and counted != {True, False}  # Else some of the charges lack their tokens.
        self.excess = self._excess(prices, self.key.day or month) if is_complete else None
        self.billed_usd = self.expected_usd if self.is_estimated else math.fsum(one.usd or 0 for one in self.amounts)

    @property
    def whole_usd(self) -> float:
        return self.traced_usd + self.sampled_out_usd

    @property
    def expected_usd(self) -> float:
        """What the bill would say at the user's prices."""
        return self.whole_usd + (self.excess.usd if self.excess else 0.0)

    @property
    def list_usd(self) -> float | None:
        """What it would say at list prices. None if those are not known for every call."""
        if not self.traced or any(
            one.list_usd is None or one.calls_without_cost > one.calls / 100 for one in self.traced
        ):
            return None
        return sum(one.list_usd or 0 for one in self.traced) + (self.excess.list_usd if self.excess else 0.0)

    @property
    def rounding_usd(self) -> float:
        """How far the bill may be from an exact calculation. Many bills round each row to cents."""
        rounded = sum(round(line.usd or 0, 2) == line.usd for line in self.amounts)
        return 0.005 * rounded + _SAME_USD * abs(self.billed_usd)

    @property
    def has_same_tokens(self) -> bool:
        return has_same_tokens([self])

    def _excess(self, prices: PriceBook, day: date) -> Excess:
        has_models = all(line.model for line in self.counts)
        billed: dict[str | None, Tokens] = defaultdict(Tokens)
        traced: dict[str | None, Tokens] = defaultdict(Tokens)
        names: dict[str | None, tuple[str | None, str]] = {}
        for line in self.counts:
            key = model_key(line.model or "") if has_models else None
            billed[key] = billed[key].plus(line.tokens or Tokens())
            names[key] = (line.provider, line.model or "")
        for one in self.traced:
            key = model_key(one.model or "") if has_models else None
            traced[key] = traced[key].plus(one.whole_tokens)
            names[key] = (one.provider, one.model or "")

        excess, splits_cache = Excess(), all(line.splits_cache for line in self.counts)
        list_prices = PriceBook(aliases=prices.aliases)
        for key, name in names.items():
            more = _difference(billed[key], traced[key], splits_cache=splits_cache)
            excess.input_tokens += more.all_input
            excess.output_tokens += more.output
            if not (rates := rates_on(day, *name, prices) if has_models else None):
                all_traced = sum(map(sum, traced.values()))
                usd = sum(more) * self.whole_usd / all_traced if all_traced else 0.0
                excess.usd, excess.list_usd, excess.is_rough = excess.usd + usd, excess.list_usd + usd, True
                continue
            bounds = [Tokens(**{part: more.all_input}, output=more.output) for part in ("input", "cache_read")]
            values = [_usd(tokens, rates) for tokens in ([more] if splits_cache else [more, *bounds])]
            excess.usd += values[0]
            excess.low_usd += min(values)
            excess.high_usd += max(values)
            excess.list_usd += _usd(more, rates_on(day, *name, list_prices) or rates)
        return excess


def has_same_tokens(cells: list[Cell]) -> bool:
    """Whether the bill counts the very traffic that the traces show, so that any gap must come from its prices."""
    found = [cell.excess for cell in cells if cell.excess]
    traced = [one.whole_tokens for cell in cells for one in cell.traced]
    if not (found and traced):
        return False
    whole_usd = sum(cell.whole_usd for cell in cells)
    return (
        abs(sum(one.input_tokens for one in found)) <= SAME_TOKENS * sum(tokens.all_input for tokens in traced)
        and abs(sum(one.output_tokens for one in found)) <= SAME_TOKENS * sum(tokens.output for tokens in traced)
        and abs(sum(one.usd for one in found)) <= 2 * SAME_TOKENS * whole_usd  # The cache counts may differ.
    )


def sampling_error_usd(cells: list[Cell]) -> float:
    return _SAMPLING_ERRORS * math.sqrt(sum(cell.variance for cell in cells))


def _difference(billed: Tokens, traced: Tokens, *, splits_cache: bool) -> Tokens:
    if splits_cache or not traced.all_input:
        return billed.plus(traced, -1)
    more_input = Tokens().plus(traced, billed.all_input / traced.all_input - 1)
    return more_input._replace(output=billed.output - traced.output)


def _usd(tokens: Tokens, rates: Rates) -> float:
    return math.fsum(count * getattr(rates, name) for name, count in tokens._asdict().items()) / 1e6
