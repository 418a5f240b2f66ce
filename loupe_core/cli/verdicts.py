"""The options that `loupe compare` and `loupe swaps` share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from loupe_core.errors import LoupeError

if TYPE_CHECKING:
    from loupe_core.analysis.compare import Criteria

MarginOption = Annotated[
    str | None,
    typer.Option(
        "--margin",
        metavar="SHARE",
        help="The smallest change that counts, such as 20% or 0.2. For rates it is a tenth of this. Default: 10%.",
    ),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metric", metavar="NAME", help="Let only these decide the verdict, such as failure_rate,score:accuracy."
    ),
]
AdjustOption = Annotated[
    list[str] | None,
    typer.Option(
        "--adjust",
        metavar="A,B",
        help="Also give both sides one mix of these dimensions. Tenants, regions and the like are found by their "
        "names; `none` turns that off.",
    ),
]
GateOption = Annotated[bool, typer.Option("--fail-on-regression", help="Exit with 1 when the verdict is worse.")]
MarkdownOption = Annotated[bool, typer.Option("--markdown", help="Print Markdown, for a pull request.")]


def check_format(*, markdown: bool, as_json: bool) -> None:
    if markdown and as_json:
        raise LoupeError("--markdown and --json are two formats: choose one.")


def criteria_of(
    margin: str | None, metrics: Sequence[str] | None, adjust: Sequence[str] | None = None, pair_by: str | None = None
) -> "Criteria":
    from loupe_core.analysis.compare import Criteria
    from loupe_core.analysis.compare.metrics import MARGIN

    return Criteria(
        margin=MARGIN if margin is None else _share(margin.strip()),
        metrics=_names(metrics),
        adjust=None if _names(adjust) == ("none",) else _names(adjust),
        pair_by=pair_by,
    )


def _names(lists: Sequence[str] | None) -> tuple[str, ...]:
    return tuple(name.strip() for given in lists or () for name in given.split(","))


def _share(text: str) -> float:
    try:
        value = float(text.removesuffix("%"))
    except ValueError:
        raise LoupeError(f"--margin {text!r} is not a share: write 10% or 0.1.") from None
    if text.endswith("%"):
        return value / 100
    if value >= 1:  # Read as a share, it would let nearly any regression pass the gate.
        raise LoupeError(f"--margin {text} is ambiguous: write {text}% or, if you mean it, {value * 100:g}%.")
    return value
