"""Why spend changed, in sentences: the headline, the one-offs and the largest causes."""

from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

from loupe_core.analysis.costs import Review
from loupe_core.analysis.costs.bridge import cause_of
from loupe_core.analysis.costs.causes import Cause
from loupe_core.analysis.costs.one_offs import OneOff
from loupe_core.analysis.costs.origins import Onset
from loupe_core.reports.costs.wording import CAUSES, period_names
from loupe_core.reports.formatting import change, percent, plural, short_id, usd
from loupe_core.reports.links import Link, here, link
from loupe_core.reports.parts import Cell
from loupe_core.reports.standouts import standout_name, standout_params, what_it_made

_MAX_ONE_OFFS = 2


class Reason(NamedTuple):
    """`effect` has the amount and links to `to`. `detail` says what happened, and `run_id` is a run that shows it."""

    effect: str
    detail: str
    run_id: str | None = None
    to: Link | None = None

    @property
    def cells(self) -> list[Cell]:
        cells = [Cell(self.effect, self.to, "strong"), Cell(f" {self.detail}")]
        if self.run_id:
            cells += [Cell(" See run "), Cell(short_id(self.run_id), link("run", id=self.run_id)), Cell(".")]
        return cells

    @property
    def text(self) -> str:
        return "".join(cell.text for cell in self.cells)


def headline(review: Review) -> str:
    before, now = period_names(review)
    if not review.comparable:
        unknown = now if review.total.cost_usd is None else before
        return f"No spend is known for {unknown}, so there is no change to explain"
    if not (difference := round(review.change_usd, 9)):
        return f"Spend is the same as in {before}"
    relative = review.change_of("cost_usd")
    share = "" if relative is None else f" ({change(relative)})"
    of_which = f", of which {usd(review.one_off_usd)} was one-off" if review.one_offs_explain_rise else ""
    verb = "rose" if difference > 0 else "fell"
    return f"Spend {verb} {usd(abs(difference))}{share} from {before} to {now}{of_which}"


def reasons(review: Review) -> list[Reason]:
    """The largest first, and then where the change sits, if anything stands out."""
    found = [reason for _, reason in sorted(_sized_reasons(review), key=lambda pair: -pair[0])]
    if standout := review.standout:
        before = f"in {period_names(review)[0]}"
        to = here("costs", month=f"{review.month.first:%Y-%m}", **standout_params(standout))
        one_offs = f", and includes {usd(review.standout_one_off_usd)} of one-offs" * bool(review.standout_one_off_usd)
        detail = f"{what_it_made(standout, before=before)} This is part of the amounts above{one_offs}."
        found.append(Reason(standout_name(standout), detail, to=to))
    return found


def what_happened(one: OneOff) -> str:
    runs, largest = f"{plural(len(one.run_ids), 'run')} of {one.agent}", "the largest" if one.run_ids[1:] else "it"
    if not one.is_loop:
        size = f"{largest} used {one.tokens:,} tokens, where {one.usual_tokens:,.0f} are usual"
        return f"On {_short(one.day)}, {runs} had very large calls: {size}."
    repeats = f" and called {one.tool} {one.tool_calls:,} times" if one.tool_calls > one.calls / 2 else ""
    verb = "looped" if repeats else "went on far longer than usual"
    usual = f"A usual run makes {plural(round(one.usual_calls), 'model call')}."
    return f"On {_short(one.day)}, {runs} {verb}: {largest} made {one.calls:,} model calls{repeats}. {usual}"


def _sized_reasons(review: Review) -> Iterator[tuple[float, Reason]]:
    if review.one_offs:
        effect = f"One-off runs cost {usd(review.one_off_usd)}."
        yield review.one_off_usd, _one_offs(effect, review.one_offs, review)
    if not review.comparable:
        return
    if review.previous_one_offs:
        effect = f"Spend in {period_names(review)[0]} included {usd(review.previous_one_off_usd)} of one-off runs."
        yield review.previous_one_off_usd, _one_offs(effect, review.previous_one_offs, review)
    with_one_offs = {cause_of(one) for one in (*review.one_offs, *review.previous_one_offs)}
    for cause in review.causes:
        yield cause.size_usd, Reason(_effect(cause, has_one_offs=cause.name in with_one_offs), _main_agent(cause))


def _one_offs(effect: str, found: list[OneOff], review: Review) -> Reason:
    sentences = [what_happened(one) for one in found[:_MAX_ONE_OFFS]]
    if more := sum(len(one.run_ids) for one in found[_MAX_ONE_OFFS:]):
        sentences.append(f"The amount includes {plural(more, 'other run')}.")
    if review.comparable:
        sentences.append(f"This counts under {' and '.join(dict.fromkeys(CAUSES[cause_of(one)][0] for one in found))}.")
    return Reason(effect, " ".join(sentences), found[0].run_ids[0])


def _effect(cause: Cause, *, has_one_offs: bool) -> str:
    name, amount = CAUSES[cause.name][0], round(cause.usd, 9)
    effect = f"{'added' if amount > 0 else 'saved'} {usd(abs(amount))}" if amount else "had no net effect"
    return f"{name} {effect}{', apart from one-offs' * has_one_offs}."


def _short(day: date) -> str:
    return f"{day.day} {day:%b}"


def _main_agent(cause: Cause) -> str:
    amount = "" if usd(cause.agent_usd) == usd(cause.usd) else f" ({usd(cause.agent_usd, signed=True)})"
    return " ".join([f"{cause.agent}{amount} {_what_changed(cause)}.", *_origin(cause)])


def _origin(cause: Cause) -> Iterator[str]:
    if move := cause.model_change:
        verb = "began to move" if move.kind == "rollout" else "moved"
        yield f"{f'Its {move.subagent}' if move.subagent else 'It'} {verb} from {move.old} on {_short(move.day)}."
    if shift := cause.shift:
        size = (
            "make {:,.1f} times as many calls"
            if cause.name == "calls_per_run"
            else "have {:,.1f} times the tokens per call"
        )
        yield (
            f"The reason is its traffic: runs with {shift.dimension.name}={shift.value} {size.format(shift.ratio)}, "
            f"and went from {percent(shift.old_share)} to {percent(shift.new_share)} of its runs."
        )
    elif onset := cause.onset:
        changes = " and ".join(f"its {one.dimension.name} from {one.old} to {one.new}" for one in onset.changes)
        when = f", when it changed {changes}" if changes else ""
        move_name = "rise" if onset.new > onset.old else "fall"
        yield f"The {move_name} came on {_short(onset.day)} ({_step(cause.name, onset)}){when}."


def _step(cause: str, onset: Onset) -> str:
    if cause == "cache":
        return f"{onset.old:.0%} to {onset.new:.0%}"
    return (
        change(onset.relative_change) if cause == "tokens_per_call" else f"{onset.old:,.1f} to {onset.new:,.1f} calls"
    )


def _what_changed(cause: Cause) -> str:
    old, new = cause.before, cause.after
    calls = "priced " * (old.is_partial or new.is_partial) + "embedding " * cause.embedding + "calls"
    match cause.name:
        case "volume":
            return f"went from {old.runs:,} to {plural(new.runs, 'run')}"
        case "calls_per_run":
            return f"went from {old.calls_per_run:,.2f} to {new.calls_per_run:,.2f} {calls} per run"
        case "tokens_per_call":
            return (
                f"went from {old.input_per_call:,.0f} tokens in and {old.output_per_call:,.0f} out per call "
                f"to {new.input_per_call:,.0f} and {new.output_per_call:,.0f}"
            )
        case "model_mix":
            model = cause.shifted_model
            was = percent(old.model_shares.get(model, 0))
            return f"sent {percent(new.model_shares[model])} of its {calls} to {model}, up from {was}"
        case "cache":
            return ", and ".join(_cache_changes(cause)) or (
                f"wrote {'more' if cause.agent_usd > 0 else 'less'} of its input to the cache"
            )
        case "price" if cause.agent_usd < 0 and new.discounts - old.discounts:
            return "paid less per token on the same models, as a discount in the price file began to apply"
        case "price" if cause.agent_usd > 0 and old.discounts - new.discounts:
            return "paid more per token on the same models, as a discount in the price file no longer applies"
        case "price" if tier := cause.shifted_tier:
            was, now = (percent(side.tier_shares.get(tier, 0)) for side in (old, new))
            return f"made {now} of its {calls} in the {tier} service tier, against {was} before"
        case "price":
            return f"paid {'more' if cause.agent_usd > 0 else 'less'} per token on the same models"
    return f"had a change in {CAUSES['other'][1]}"


def _cache_changes(cause: Cause) -> Iterator[str]:
    old, new = cause.before, cause.after
    if cause.hit_rate_explains and (was := percent(old.cache_hit_rate)) != percent(new.cache_hit_rate):
        yield f"read {percent(new.cache_hit_rate)} of its input from the cache, against {was} before"
    if cause.one_hour_writes_explain:
        share, was = percent(new.one_hour_share), percent(old.one_hour_share)
        yield f"made {share} of its cache writes at the higher one-hour rate, against {was} before"
