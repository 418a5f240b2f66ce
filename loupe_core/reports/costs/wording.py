"""The review in words: the headline figures and the scope."""

from dataclasses import replace
from datetime import date

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.review import Totals
from loupe_core.analysis.pricing import price_list
from loupe_core.reports.formatting import NO_AGENT_WORK, day, headline_cost, number, plural, usd
from loupe_core.reports.parts import Card

# Each cause's name, and what it means.
CAUSES = {
    "volume": ("Volume", "more or fewer runs"),
    "calls_per_run": ("Calls per run", "more or fewer model calls in a run"),
    "tokens_per_call": ("Tokens per call", "longer or shorter prompts and replies"),
    "model_mix": ("Model mix", "another model's price for the same tokens"),
    "cache": ("Cache", "more or less of the prompt cached, or cached for longer"),
    "price": ("Price", "a different rate for the same model"),
    "other": ("Other", "fees, and calls that lack token counts or a price"),
}


def title(review: Review) -> str:
    return f"{review.month.first:%B %Y}" + " so far" * review.month.in_progress


def period_names(review: Review) -> tuple[str, str]:
    """Short names for the period before and for this one: the months or, until this one is over, their days."""
    month = review.month
    if not month.in_progress:
        return f"{month.previous_first:%B}", f"{month.first:%B}"
    before = min(month.day_of(month.previous_end), month.previous_last)
    return _days_to(before), _days_to(month.day_of(month.as_of))


def effect(review: Review, amount: float) -> str:
    """One amount of the bridge. Beside totals in dollars, part of a cent is noise."""
    if max(review.total.cost_usd or 0, review.previous.cost_usd or 0) < 1:
        return usd(round(amount, 9), signed=True)
    text = usd(round(amount, 2), signed=True)
    return text[: text.index(".") + 3]


def cards(review: Review) -> list[Card]:
    total, previous, before = review.total, review.previous, period_names(review)[0]

    def card(label: str, figure: str, help: str | None = None) -> Card:
        old, new = getattr(previous, figure), getattr(total, figure)
        remark = "" if old is None else f"from {usd(old)} in {before}"
        return Card(label, usd(new), review.change_of(figure), remark, help=help)

    spend = card(f"Spend in {title(review)}", "cost_usd")
    runs_remark = f"from {number(previous.runs)} in {before}" if previous.runs else ""
    runs = Card("Runs", number(total.runs), review.change_of("runs"), runs_remark, rise_is_bad=False)
    successes = f"All spend, divided by the {plural(total.successful_runs, 'run')} that ended as ok or recovered."
    return [
        replace(spend, value=headline_cost(total.cost_usd, total.unpriced_calls, total.calls_without_usage)),
        _projection(review) if review.month.in_progress else runs,
        card("Cost per run", "per_run_usd", per_run_basis(total)),
        card("Cost per successful run", "per_successful_run_usd", successes),
    ]


def _projection(review: Review) -> Card:
    ahead = review.forecast
    likely = f"likely {usd(ahead.low_usd)} to {usd(ahead.high_usd)}" if ahead else ""
    method = (
        "Spend so far, plus each agent's recent pace for the days that are left. One-offs are not expected to recur. "
        "In backtests, the month's total fell in the range about 8 times in 10."
    )
    return Card("Projected for the month", usd(review.projected_usd), None, likely, help=method)


def per_run_basis(total: Totals) -> str:
    basis = f"Cost per run is the spend divided by {plural(total.nontrivial_runs, 'run')}."
    if not total.trivial_runs:
        return basis
    trivial = f"{plural(total.trivial_runs, 'run')} {NO_AGENT_WORK}"
    return f"{basis} The figures per run and the volume leave out {trivial}."


def future_runs(review: Review) -> str:
    runs, last = review.future.runs, review.month.day_of(review.future.last_start or review.month.now)
    verb = "is" if runs == 1 else "are"
    return f"Check your clocks: {plural(runs, 'run')} {verb} dated in the future (up to {day(last)})."


def scope(review: Review) -> str:
    runs = f"Runs with {review.where}" if review.where else "All runs"
    return (
        f"{runs}, by start time in {review.month.tz}. Amounts are in US dollars. List prices are from {price_list()}."
    )


def _days_to(last: date) -> str:
    return f"{'1–' * (last.day > 1)}{last.day} {last:%b}"
