"""`loupe replay`."""

import os
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import BaseUrlOption, JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import confirm, note
from loupe_core.cli.query import query
from loupe_core.cli.stores import open_for_changing, progress_bar
from loupe_core.cli.terminal import print_report
from loupe_core.cli.verdicts import GateOption, MarginOption, MarkdownOption, MetricOption, check_format, criteria_of
from loupe_core.errors import LoupeError
from loupe_core.reports.formatting import plural, usd

if TYPE_CHECKING:
    from loupe_core.analysis.selection import Selection
    from loupe_core.outbound.replay.plan import Plan
    from loupe_core.outbound.replay.sending import Sent


def replay(
    model: Annotated[str, typer.Option(metavar="NAME", help="The model to try.")],
    where: WhereOption = None,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="How many calls. Default: 100.")] = None,
    max_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="The most that this replay may cost, with its judge.")
    ] = None,
    base_url: BaseUrlOption = None,
    control: Annotated[
        bool, typer.Option("--control", help="Also ask the recorded model again, and compare with that.")
    ] = False,
    judge: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Reads a pair of answers as JSON, and prints scores.")
    ] = None,
    judge_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="A model that says which answer is better.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32, help="Another seed draws another sample.")] = 0,
    concurrency: Annotated[int, typer.Option(metavar="N", min=1, max=64, help="Requests at a time.")] = 4,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    margin: MarginOption = None,
    metric: MetricOption = None,
    fail_on_regression: GateOption = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    markdown: MarkdownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Try a model on recorded calls, before you swap.

    Sends prompts to the endpoint, with OPENAI_API_KEY if it is set, and executes no tool. The same command again sends
    only what is missing.

    \b
    loupe replay --where agent=support-bot,since=2026-12-01 --model gpt-4.1-mini --sample 200 --max-usd 5
    """
    from loupe_core.analysis.replay.stored import CANDIDATE, stored_answers
    from loupe_core.analysis.replay.verdict import outcome_of
    from loupe_core.ingestion.receiver.inbox import Inbox
    from loupe_core.outbound.chat import Endpoint
    from loupe_core.outbound.replay.plan import Options, plan_replay
    from loupe_core.reports.replay import ReplayReport

    check_format(markdown=markdown, as_json=as_json)
    if max_usd is not None and not max_usd > 0:
        raise LoupeError("--max-usd must be above zero.")
    criteria, endpoint = criteria_of(margin, metric), Endpoint.named(base_url, os.environ)
    options = Options(model, endpoint, sample, seed, max_usd, control, judge, judge_model, concurrency)
    with Inbox(open_for_changing(store)):  # Leaving it stores what a killed replay had received.
        pass
    read = partial(query, store=store, where=where, tz=tz, prices=prices)
    plan = read(partial(plan_replay, options=options))
    _show(plan)
    if plan.missing and not yes and not confirm("Send?"):
        raise LoupeError("Nothing was sent. Answer y, or pass --yes.")
    sent = _send(plan)

    def report(selection: "Selection") -> ReplayReport:
        answers = {
            key: one for key, one in stored_answers(selection, plan.replay.id).items() if key[1] in options.roles
        }
        if not any(role.name == CANDIDATE for _, role in answers):
            limit = "--max-usd is too low for one call: each reserves the cost of its input and its token limit."
            raise LoupeError(sent.failures[-1] if sent.failures else limit)
        outcome = outcome_of(selection, plan.sample.calls, answers, criteria)
        return ReplayReport(
            selection,
            outcome,
            plan.sample,
            sent=sent.requests,
            failures=sent.failures,
            unanswered=sent.unanswered,
            reached_limit=sent.reached_limit,
            gate=fail_on_regression,
        )

    found = read(report)
    print_report(found, as_json=as_json, as_markdown=markdown)
    if reason := found.why_the_gate_cannot_pass():
        raise LoupeError(f"The gate cannot pass: {reason}")


def _show(plan: "Plan") -> None:
    from loupe_core.reports.replay import describe_left_out

    options, calls = plan.options, plural(len(plan.sample.calls), "call")
    if not plan.missing:
        note(f"All answers for the {calls} are stored already, so nothing is sent.")
        return
    note(f"This sends the prompts of {calls}, drawn from {plan.sample.of_calls:,}, to {options.endpoint.shown}:")
    others = ["the recorded model"] * options.control + [f"the judge {options.judge_model}"] * bool(options.judge_model)
    note(f"  {plural(plan.requests, 'request')} to {' and '.join([options.model, *others])}")
    if plan.unpriced_models:
        note(f"  at an unknown cost, because there is no price for {', '.join(plan.unpriced_models)}")
    else:
        limit = f", and at most {usd(options.max_usd)} in all" if options.max_usd else ", with no limit (see --max-usd)"
        note(f"  for about {usd(plan.estimated_usd)}{limit}")
    if plan.stored:
        note(f"  {plural(len(plan.stored), 'answer')} of earlier runs, for {usd(plan.spent_usd)}, will be used too")
    for line in describe_left_out(plan.sample):
        note(line)


def _send(plan: "Plan") -> "Sent":
    from loupe_core.ingestion.progress import Progress
    from loupe_core.outbound.replay.sending import send

    try:
        with progress_bar("Replaying", counts_bytes=False) as advance:
            return send(plan, lambda done: advance(Progress(done, len(plan.missing))))
    except KeyboardInterrupt:
        raise LoupeError("Stopped. The answers so far are stored, and the same command sends the rest.") from None
