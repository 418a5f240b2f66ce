"""What a reader must know before trusting the review's total or its change."""

from collections.abc import Iterator
from datetime import date

from loupe_core.analysis.costs import Review
from loupe_core.reports.coding_agents import subscription_note
from loupe_core.reports.costs.wording import future_runs, per_run_basis, period_names
from loupe_core.reports.formatting import day, plural, some
from loupe_core.reports.price_notes import (
    missing_rate_note,
    sampling_note,
    standard_rates_note,
    unmatched_sampling_note,
    unused_discount_note,
)
from loupe_core.reports.renames import suggest_alias

_NOT_A_SAVING = "Check that traces are not missing before you count this as a saving."


def caveats(review: Review) -> list[str]:
    return [*_of_period(review), *_of_silence(review), *_of_runs(review), *_of_calls(review)]


def _of_period(review: Review) -> Iterator[str]:
    month = review.month
    if review.dates_ignored:
        yield "The review covers the whole month: the filter's dates do not narrow it."
    if month.in_progress:
        before = f"{month.previous_first:%B}"
        part = f"all of {before}" if month.previous_end == month.start else f"{before} up to the same day and hour"
        yield f"{month.first:%B} is not over. It is compared with {part}."
    if month.first_run is None or month.last_run is None:
        if not review.total.runs:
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
    elif review.comparable and not review.previous.nontrivial_runs:
        nothing_ran = "The filter matches no run" if review.where else "No agent ran"
        yield f"{nothing_ran} in {period_names(review)[0]}. If those traces are missing, the rise is not real."


def _of_silence(review: Review) -> Iterator[str]:
    """For a month that is over, use the past tense: the traces may have resumed since."""
    month = review.month
    when, has = ("", "has") if month.in_progress else (f"At the end of {month.first:%B}, ", "had")
    if month.silent_since:
        nobody = f"{when}no" if when else "No"
        stopped = f"{nobody} agent {has} data since {day(month.silent_since)}: the days after that count as no spend."
        yield f"{stopped} {_NOT_A_SAVING}" + " The projection assumes that spending went on." * bool(review.forecast)
    yield from map(suggest_alias, review.renames)
    renamed = {rename.old for rename in review.renames}
    gone = [(agent, month.day_of(last)) for agent, last in review.silent_agents.rows() if agent not in renamed]
    if silent := [f"{agent} {has} no data since {day(last)}" for agent, last in gone if last != month.silent_since]:
        yield f"{when}{some(silent, '; ')}. {_NOT_A_SAVING}"
    if pauses := [f"{agent} has no runs {_on(first, last)}" for agent, first, last in review.outages.rows()]:
        yield f"Unusual pauses: {some(pauses, '; ')}. If those traces are missing, so is their spend."


def _on(first: date, last: date) -> str:
    return f"on {day(first)}" if first == last else f"from {day(first)} to {day(last)}"


def _of_runs(review: Review) -> Iterator[str]:
    if review.future.runs:
        yield f"{future_runs(review)} Such a run counts in the month of its date, and does not set a projection's pace."
    if review.total.trivial_runs:
        yield per_run_basis(review.total)


def _of_calls(review: Review) -> Iterator[str]:
    total, previous = review.total, review.previous
    yield from subscription_note(total.coding_agent_runs)
    if total.unpriced_calls:
        yield f"Spend leaves out {plural(total.unpriced_calls, 'call')} with no price ({some([*review.unpriced])})."
    if total.calls_without_usage:
        yield f"Spend leaves out {plural(total.calls_without_usage, 'call')} that recorded no usage."
    if gaps := previous.calls_without_cost:
        yield f"Spend in {period_names(review)[0]} leaves out {plural(gaps, 'call')} with no price or no usage."
    if far := review.prices.drop_nulls("gap")["model"].unique(maintain_order=True).to_list():
        yield f"The costs that the traces state are far from the list price for {some(far)}."
    for entry, model in review.near_misses.items():
        yield f"Entry {entry} of the price file does not apply to {model}: its pattern must match that whole name."
    yield from map(missing_rate_note, review.missing_rates)
    yield from standard_rates_note(review.tiers_at_standard_rates)
    yield from map(unused_discount_note, review.unused_discounts)
    yield from sampling_note(review.sampled, total.cost_usd)
    yield from map(unmatched_sampling_note, review.unmatched_sampling)
