"""The review in words: the headline figures, the causes of the change, and what the figures leave out."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.causes import Cause
from loupe_core.analysis.pricing import price_list
from loupe_core.analysis.ratios import relative_change
from loupe_core.reports.formatting import change, day, headline_cost, number, percent, plural, some, usd

# Each cause's name, and what it means.
CAUSES = {
    "volume": ("Volume", "more or fewer runs"),
    "calls_per_run": ("Calls per run", "more or fewer model calls in a run"),
    "tokens_per_call": ("Tokens per call", "longer or shorter prompts and replies"),
    "model_mix": ("Model mix", "calls moving between models"),
    "cache": ("Cache", "more or less of the prompt cached"),
    "price": ("Price", "a different rate for the same model"),
    "other": ("Other", "fees, and calls that lack token counts or a price"),
}


class Card(NamedTuple):
    label: str
    value: str
    change: float | None  # Relative.
    remark: str

    @property
    def comparison(self) -> str:
        return self.remark if self.change is None else f"{change(self.change)} {self.remark}"


def title(review: Review) -> str:
    return f"{review.month.first:%B %Y}" + " so far" * review.month.in_progress


def period_names(review: Review) -> tuple[str, str]:
    """Short names for the period before and for this one: the months or, until this one is over, their days."""
    month = review.month
    if not month.in_progress:
        return f"{month.previous_first:%B}", f"{month.first:%B}"
    before = min(month.day_of(month.previous_end), month.previous_last)
    return _days_to(before), _days_to(month.day_of(month.as_of))


def cards(review: Review) -> list[Card]:
    total, previous, before = review.total, review.previous, period_names(review)[0]

    def card(label: str, old: float | None, new: float | None) -> Card:
        remark = "" if old is None else f"from {usd(old)} in {before}"
        return Card(label, usd(new), relative_change(old, new), remark)

    spend = card(f"Spend in {title(review)}", previous.cost_usd, total.cost_usd)
    projected = Card("Projected for the month", usd(review.projected_usd), None, "at the pace so far")
    runs_remark = f"from {number(previous.runs)} in {before}" if previous.runs else ""
    runs = Card("Runs", number(total.runs), relative_change(previous.runs, total.runs), runs_remark)
    return [
        spend._replace(value=headline_cost(total.cost_usd, total.unpriced_calls, total.calls_without_usage)),
        projected if review.month.in_progress else runs,
        card("Cost per run", previous.per_run_usd, total.per_run_usd),
        card("Cost per successful run", previous.per_successful_run_usd, total.per_successful_run_usd),
    ]


def headline(review: Review) -> str:
    before, now = period_names(review)
    if not review.comparable:
        unknown = now if review.total.cost_usd is None else before
        return f"No spend is known for {unknown}, so there is no change to explain"
    if not (difference := round(review.change_usd, 9)):
        return f"Spend is the same as in {before}"
    relative = relative_change(review.previous.cost_usd, review.total.cost_usd)
    share = "" if relative is None else f" ({change(relative)})"
    return f"Spend {'rose' if difference > 0 else 'fell'} {usd(abs(difference))}{share} from {before} to {now}"


def explanation(review: Review) -> list[tuple[str, str]]:
    """For each main cause, a sentence in two parts: what it did, and whose doing that was."""
    return [(_effect(cause), _doing(cause)) for cause in review.causes] if review.comparable else []


def caveats(review: Review) -> list[str]:
    """What a reader must know before trusting the total or the change."""
    return [*_of_period(review), *_of_silence(review), *_of_calls(review)]


def scope(review: Review) -> str:
    runs = f"Runs with {review.where}" if review.where else "All runs"
    return f"{runs}, by their start in {review.month.tz}. US dollars; list prices from {price_list()}."


def budget_verdict(review: Review, budget_usd: float) -> str:
    month, total = review.month, review.total
    verdict = f"{'Over' if review.is_over(budget_usd) else 'Within'} the budget of {usd(budget_usd)}"
    projected = f", projected {usd(review.projected_usd)}" if review.projected_usd else ""
    without = f", not counting {plural(total.calls_without_cost, 'call')} with no cost" * bool(total.calls_without_cost)
    spent = f"{verdict}: spent {usd(total.cost_usd)} in {title(review)}{projected}{without}."
    return f"{spent} The traces stop on {day(month.silent_since)}." if month.silent_since else spent


def _days_to(last: date) -> str:
    return f"{'1–' * (last.day > 1)}{last.day} {last:%b}"


def _effect(cause: Cause) -> str:
    name, amount = CAUSES[cause.name][0], round(cause.usd, 9)
    if not amount:
        return f"{name} came out even."
    verb = "added" if amount > 0 else "took off"
    return f"{name} {verb} {usd(abs(amount))}."


def _doing(cause: Cause) -> str:
    amount = "" if usd(cause.agent_usd) == usd(cause.usd) else f" ({usd(cause.agent_usd, signed=True)})"
    return f"{cause.agent}{amount} {_what_changed(cause)}."


def _what_changed(cause: Cause) -> str:
    old, new = cause.before, cause.after
    calls = "priced " * (old.is_partial or new.is_partial) + "embedding " * cause.embedding + "calls"
    match cause.name:
        case "volume":
            return f"went from {old.runs:,} to {plural(new.runs, 'run')}"
        case "calls_per_run":
            return f"went from {old.calls_per_run:,.2f} to {new.calls_per_run:,.2f} {calls} a run"
        case "tokens_per_call":
            return (
                f"went from {old.input_per_call:,.0f} tokens in and {old.output_per_call:,.0f} out a call "
                f"to {new.input_per_call:,.0f} and {new.output_per_call:,.0f}"
            )
        case "model_mix":
            model = cause.shifted_model
            was = percent(old.model_shares.get(model, 0))
            return f"sent {percent(new.model_shares[model])} of its {calls} to {model}, up from {was}"
        case "cache" if percent(old.cache_hit_rate) != percent(new.cache_hit_rate):
            return (
                f"read {percent(new.cache_hit_rate)} of its input from the cache, against {percent(old.cache_hit_rate)}"
            )
        case "cache":
            return f"wrote {'more' if cause.agent_usd > 0 else 'less'} of its input to the cache"
        case "price":
            return f"paid {'more' if cause.agent_usd > 0 else 'less'} a token on the same models"
    return f"had a change in {CAUSES['other'][1]}"


def _of_period(review: Review) -> Iterator[str]:
    month = review.month
    if review.dates_ignored:
        yield "The review covers the whole month: the filter's dates do not narrow it."
    if month.in_progress:
        before = f"{month.previous_first:%B}"
        part = f"all of {before}" if month.previous_end == month.start else f"the same days of {before}, to the hour"
        yield f"{month.first:%B} is not over. It is compared with {part}."
    if month.first_run is None or month.last_run is None:
        yield f"The store has no traces from {month.first:%B %Y} or before."
        return
    begins = month.day_of(month.first_run)
    if begins > month.first:
        yield f"The traces begin on {day(begins)}, so this may be only part of the month's spend."
    elif begins > month.previous_first and review.comparable:
        yield (
            f"The traces begin on {day(begins)}, so {month.previous_first:%B} may be only partly covered. "
            "The missing days would show as growth in volume."
        )
    elif review.comparable and not review.previous.runs:
        yield f"There are no runs in {period_names(review)[0]}. If their traces are missing, this is no real rise."


def _of_silence(review: Review) -> Iterator[str]:
    """Of a month that is over, in the past tense: the traces may have resumed since."""
    month = review.month
    when, has = ("", "has") if month.in_progress else (f"At the end of {month.first:%B}, ", "had")
    if month.silent_since:
        nobody = f"{when}no" if when else "No"
        yield f"{nobody} agent {has} data since {day(month.silent_since)}: the days after that count as no spend."
    silent = [f"{agent} {has} no data since {day(month.day_of(last))}" for agent, last in review.silent_agents.rows()]
    if silent:
        yield f"{when}{some(silent, '; ')}. Missing traces are not a saving: check before reading them as one."
    if pauses := [f"{agent} has no runs {_on(first, last)}" for agent, first, last in review.outages.rows()]:
        yield f"Unusual pauses: {some(pauses, '; ')}. If those traces are missing, so is their spend."


def _on(first: date, last: date) -> str:
    return f"on {day(first)}" if first == last else f"from {day(first)} to {day(last)}"


def _of_calls(review: Review) -> Iterator[str]:
    total, previous = review.total, review.previous
    if total.unpriced_calls:
        yield f"Spend leaves out {plural(total.unpriced_calls, 'call')} with no price ({some([*review.unpriced])})."
    if total.calls_without_usage:
        yield f"Spend leaves out {plural(total.calls_without_usage, 'call')} that recorded no usage."
    if total.trivial_runs:
        yield f"The count of runs leaves out {number(total.trivial_runs)} with no agent, model or tool step."
    if gaps := previous.calls_without_cost:
        yield f"Spend in {period_names(review)[0]} leaves out {plural(gaps, 'call')} with no price or no usage."
    if far := review.prices.drop_nulls("gap")["model"].unique(maintain_order=True).to_list():
        yield f"The costs that the traces state are far from the list price for {some(far)}."
    for entry, model in review.near_misses.items():
        yield f"Entry {entry} of the price file does not apply to {model}: its pattern must match that whole name."
