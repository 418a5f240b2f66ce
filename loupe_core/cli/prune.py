"""`loupe prune`."""

from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, StoreOption, TzOption
from loupe_core.cli.output import confirm, note, print_json
from loupe_core.cli.query import query
from loupe_core.cli.stores import open_for_changing
from loupe_core.errors import LoupeError
from loupe_core.reports.formatting import plural, timestamp

if TYPE_CHECKING:
    from loupe_core.pruning import PrunePlan

_SHOWN = 10


def prune(
    where: Annotated[
        list[str], typer.Option(metavar="FILTER", help="The runs to delete, such as user=u-17 or until=2026-01-01.")
    ],
    payloads_only: Annotated[
        bool, typer.Option("--payloads-only", help="Delete inputs, outputs, attributes and comments. Keep the numbers.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    as_json: JsonOption = False,
) -> None:
    """Delete runs from the store permanently, after showing which ones.

    \b
    loupe prune --where user=u-17
    loupe prune --where until=2026-01-01 --payloads-only --yes
    """
    from loupe_core import pruning
    from loupe_core.store import Store, spare_space

    spare_space.release(Store.at(store).root)  # On a full disk, even opening the catalog needs this space.
    target = open_for_changing(store)
    try:
        remains = pruning.prepare(target)
        pruned = pruning.Pruned(sources=[], remains=remains or [])
        plan = query(pruning.plan_prune, store=store, where=where, tz=tz)
        if plan.run_ids or plan.scores:
            counts = ((len(plan.run_ids), "run"), (plan.scores, "score"))
            what = " and ".join(plural(count, noun) for count, noun in counts if count)
            what = f"the content of {what}" if payloads_only else what
            attributes = query(pruning.split_attributes, store=store) if payloads_only else ([], [])
            _show(plan, what, tz)
            _show_attributes(*attributes)
            if not yes and not confirm("Delete?"):
                raise LoupeError("Nothing was deleted. Answer y, or pass --yes.")
            pruned = pruning.prune(target, plan, payloads_only=payloads_only)
            note(f"Deleted {what}. Ingest will not bring that back.")
            if payloads_only:
                note("Names, tags, user and session ids, scores and error messages stay. A full prune deletes them.")
        else:
            note("No run passes the filter, so nothing was deleted.")
    finally:
        spare_space.reserve(target.root)

    if remains is None:
        note("The disk was too full to read the newest traces first. Run the prune again to cover them.")
    if pruned.sources:
        note("Loupe never changes source files, and these source files still hold the runs:")
        for source in pruned.sources[:_SHOWN]:
            note(f"  {source}")
        if pruned.sources[_SHOWN:]:
            note("  and more, which --json lists")
    for path in pruned.remains:
        note(f"{path} may still hold them, and could not be cleaned: delete it by hand.")
    if as_json:
        print_json({"runs": len(plan.run_ids), "steps": plan.steps, "scores": plan.scores, "sources": pruned.sources})
    if pruned.remains or remains is None:
        raise typer.Exit(1)


def _show(plan: "PrunePlan", what: str, tz: str) -> None:
    if not plan.run_ids:
        note(f"This permanently deletes {what}.")
        return
    note(f"This permanently deletes {what} ({plural(plan.steps, 'step')}):")
    note(f"  started from {timestamp(plan.first, tz)} to {timestamp(plan.last, tz)} {tz}")
    for agent, runs in plan.by_agent.items():
        note(f"  {plural(runs, 'run')} of {agent}")
    if plan.by_inner_step:
        note(f"  including {plural(plan.by_inner_step, 'run')} in which only some of the steps pass the filter")
    if plan.copies:
        note(f"  including {plural(plan.copies, 'run')} with copies of their messages (forks and twins)")
    if plan.without_steps:
        note(f"  {plural(plan.without_steps, 'trace')} with no steps, only Langfuse trace rows or OTLP logs")


def _show_attributes(kept: list[str], deleted: list[str]) -> None:
    if deleted:
        more = f", and {len(deleted) - _SHOWN:,} more" if deleted[_SHOWN:] else ""
        note(f"Filters and --by lose these attributes for those runs: {', '.join(deleted[:_SHOWN])}{more}.")
        note("To keep one, first list it under keep_attributes in loupe.toml.")
    if kept:
        note(f"These attributes stay: {', '.join(kept)}.")
