"""`loupe swaps`."""

from typing import TYPE_CHECKING, Any

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import note, print_json, say
from loupe_core.cli.query import query
from loupe_core.cli.verdicts import (
    GateOption,
    MarginOption,
    MarkdownOption,
    MetricOption,
    check_format,
    criteria_of,
    gate,
    print_comparison,
)
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.analysis.compare import Comparison
    from loupe_core.analysis.selection import Selection
    from loupe_core.analysis.swaps import Swap


def swaps(
    where: WhereOption = None,
    margin: MarginOption = None,
    metric: MetricOption = None,
    fail_on_regression: GateOption = False,
    store: StoreOption = None,
    tz: TzOption = "UTC",
    prices: PricesOption = None,
    markdown: MarkdownOption = False,
    as_json: JsonOption = False,
) -> None:
    """Find model swaps, and judge each on the runs before and after.

    Dates in --where choose the swaps; each is still judged on the weeks around it.

    \b
    loupe swaps --where since=2026-11-01 --fail-on-regression
    """
    from loupe_core.analysis.periods import extent
    from loupe_core.analysis.swaps import NONE_FOUND, find_swaps

    check_format(markdown=markdown, as_json=as_json)
    criteria = criteria_of(margin, metric)

    def judge(selection: "Selection") -> tuple[dict["Swap", "Comparison"], bool]:
        judged = {swap: swap.judge(selection, criteria) for swap in find_swaps(selection)}
        if fail_on_regression and not extent(selection.all_time()):
            raise LoupeError(
                "No run of any date matches, so nothing can be gated. `loupe runs` lists the store's runs."
            )
        return judged, bool(judged or extent(selection))

    judged, has_runs = query(judge, store=store, where=where, tz=tz, prices=prices)
    if not has_runs:  # A mistyped filter would otherwise look like a clean bill of health.
        note("No run matches, so nothing was judged. `loupe runs` lists what the store holds.")
    if as_json:
        print_json([_as_json(*pair) for pair in judged.items()])
    elif has_runs and not judged:
        say(f"{NONE_FOUND} `loupe compare` judges any two sets of runs.")
    else:
        for position, (swap, comparison) in enumerate(judged.items()):
            if position:
                say()
            print_comparison(comparison, title=str(swap), markdown=markdown)
            if not markdown:
                say(f"Baseline:  {swap.baseline}\nCandidate: {swap.candidate}")
    gate(judged.values(), closed=fail_on_regression)


def _as_json(swap: "Swap", comparison: "Comparison") -> dict[str, Any]:
    facts = {key: getattr(swap, key) for key in ("agent", "from_model", "to_model", "date", "provisional")}
    return facts | {"baseline": str(swap.baseline), "candidate": str(swap.candidate)} | comparison.as_json()
