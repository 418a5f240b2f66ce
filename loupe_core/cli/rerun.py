"""`loupe rerun`."""

import os
from typing import Annotated

import typer

from loupe_core.cli.options import BaseUrlOption, JsonOption, PricesOption, StoreOption
from loupe_core.cli.output import note
from loupe_core.cli.query import query
from loupe_core.cli.stores import open_for_changing
from loupe_core.cli.terminal import print_report


def rerun(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, or a unique prefix of it.")],
    step: Annotated[int, typer.Option(metavar="N", help="The model call, by its number in `loupe show`.")],
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the recorded model.")] = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = None,
    prices: PricesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Send a recorded model call again, store the answer as a fork, and print the diff.

    Makes one call, with OPENAI_API_KEY if it is set, and executes no tool.

    \b
    loupe rerun 4bf92f --step 3 --model gpt-4.1
    """
    from loupe_core.analysis.traces import find_run
    from loupe_core.outbound.chat import Endpoint
    from loupe_core.outbound.rerun import as_recorded, fork, request_for
    from loupe_core.reports.diff import RerunReport

    target = open_for_changing(store)
    trace = query(lambda selection: as_recorded(find_run(selection, run)), store=store, prices=prices)
    model, request = request_for(trace, step, model=model)
    endpoint = Endpoint.named(base_url, os.environ)
    note(f"Sending step {step} to {model} at {endpoint.shown}")
    if request.dropped:
        note(f"Not carried over: {', '.join(request.dropped)}.")
    fork_id = fork(target, trace, step, model, request, endpoint)
    note(f"Stored the fork as run {fork_id}.")
    report = query(lambda selection: RerunReport(selection, trace.run.id, fork_id), store=store, prices=prices)
    print_report(report, as_json=as_json)
