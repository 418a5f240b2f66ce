"""`loupe compare`, and the options and output that `loupe swaps` shares with it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.cli.options import JsonOption, PricesOption, StoreOption, TzOption, WhereOption
from loupe_core.cli.output import print_json, print_table, say
from loupe_core.cli.query import query
from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.analysis.compare import Comparison, Criteria

MarginOption = Annotated[
    str | None,
    typer.Option(
        "--margin",
        metavar="SHARE",
        help="The least change that is material, such as 20% or 0.2; a tenth of it for rates. Default: 10%.",
    ),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metric", metavar="NAME", help="Let only these decide the verdict, such as latency_p50,failure_rate."
    ),
]
GateOption = Annotated[bool, typer.Option("--fail-on-regression", help="Exit with 1 when the verdict is worse.")]
MarkdownOption = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]


def compare(
    baseline: Annotated[str, typer.Option("--baseline", metavar="FILTER", help="The runs to judge against.")],
    candidate: Annotated[str, typer.Option("--candidate", metavar="FILTER", help="The runs to judge.")],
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
    """Judge one set of runs against another.

    \b
    loupe compare --baseline release=2.3.0 --candidate release=2.4.0 --fail-on-regression
    loupe compare --where agent=support-bot --baseline until=2026-11-01 --candidate since=2026-11-01
    """
    from loupe_core.analysis import compare as analysis
    from loupe_core.filter import Filter

    check_format(markdown=markdown, as_json=as_json)
    before, after, criteria = Filter(baseline), Filter(candidate), criteria_of(margin, metric)
    comparison = query(
        lambda runs: analysis.compare(runs.where(before), runs.where(after), criteria),
        store=store,
        where=where,
        tz=tz,
        prices=prices,
    )
    if as_json:
        print_json(comparison.as_json())
    else:
        print_comparison(comparison, title=f"{after} against {before}", markdown=markdown)
    gate([comparison], closed=fail_on_regression)


def check_format(*, markdown: bool, as_json: bool) -> None:
    if markdown and as_json:
        raise LoupeError("--markdown and --json are two formats: choose one.")


def criteria_of(margin: str | None, metrics: Sequence[str] | None) -> "Criteria":
    from loupe_core.analysis.compare import Criteria

    names = tuple(name.strip() for given in metrics or () for name in given.split(","))
    return Criteria(metrics=names) if margin is None else Criteria(_share(margin.strip()), names)


def _share(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        raise LoupeError(f"--margin {text!r} is not a share: write 10% or 0.1.") from None
    if text.endswith("%"):
        return value / 100
    if value >= 1:  # Taken as written, it would let nearly anything through the gate.
        raise LoupeError(f"--margin {text} is ambiguous: write {text}% or, if you mean it, {value * 100:g}%.")
    return value


def print_comparison(comparison: "Comparison", *, title: str, markdown: bool) -> None:
    from loupe_core.analysis.compare import wording

    if markdown:
        say(wording.markdown(comparison, title=title))
        return
    say(f"{title}: {wording.sizes(comparison)}")
    say(wording.headline(comparison))
    say()
    print_table(wording.HEADERS, wording.rows(comparison))
    say()
    for footnote in (*wording.footnotes(comparison), wording.CAVEAT):
        say(footnote)


def gate(comparisons: Iterable["Comparison"], *, closed: bool) -> None:
    if closed and any(comparison.verdict == "worse" for comparison in comparisons):
        raise typer.Exit(1)
