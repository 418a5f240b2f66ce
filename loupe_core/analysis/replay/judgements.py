"""The scores in the stored answers of a replay's judges."""

from collections.abc import Iterator, Sequence

import polars as pl

from loupe_core.analysis.compare.metrics import SCORE
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.replay.checks import CHECKS
from loupe_core.analysis.replay.rows import Answered
from loupe_core.analysis.replay.stored import CANDIDATE, JUDGE, Answer
from loupe_core.analysis.run.messages import message_of

PREFERENCE = "preferred"
OWN_PREFIX = "judge_"  # For a command's score that has the name of one of Loupe's.

_SCHEMA = {"stratum": pl.UInt32, "turn": pl.String, "name": pl.String, "is_candidate": pl.Boolean, "value": pl.Float64}


def with_judgements(sides: Frames, calls: Sequence[Answered], answers: Sequence[Answer]) -> tuple[Frames, list[str]]:
    """Add a column for each score of the judges, and return the names of those columns too."""
    row_of = {one.call.key: n for n, one in enumerate(calls)}
    rows = [
        (row_of[answer.call], answer.role.turn, SCORE + name, is_candidate, value)
        for answer in answers
        if answer.role.name == JUDGE and answer.call in row_of and not answer.step["error"]
        for name, is_candidate, value in _judgement(answer)
    ]
    values = pl.DataFrame(rows, schema=_SCHEMA, orient="row")
    # A model prefers one position, so its answer counts only if it gave one in both orders.
    values = values.filter(pl.col("turn").n_unique().over("stratum", "name") == 2)
    names = values["name"].unique().sort().to_list()
    before, after = sides
    for name in names:
        means = values.filter(name=name).group_by("stratum", "is_candidate").agg(pl.col("value").mean().alias(name))
        baseline, candidate = (means.filter(is_candidate=own).drop("is_candidate") for own in (False, True))
        before = before.join(baseline, on="stratum", how="left", maintain_order="left")
        after = after.join(candidate, on="stratum", how="left", maintain_order="left")
    return (before, after), names


def _judgement(answer: Answer) -> Iterator[tuple[str, bool, float]]:
    """Each score's name, whether it is the candidate's, and its value. A model's `turn` is the candidate's letter."""
    if answer.role.is_command:
        for name, value in answer.output.items():
            yield OWN_PREFIX * (name in (*CHECKS, PREFERENCE)) + name, answer.role.turn == CANDIDATE, value
    elif (winner := preferred(message_of(answer.output).text)) is not None:
        share = 0.5 if winner == "TIE" else float(winner == answer.role.turn)
        yield from ((PREFERENCE, True, share), (PREFERENCE, False, 1 - share))


def preferred(text: str) -> str | None:
    """A, B or TIE, from the last line of a judge's answer."""
    last = "".join(letter if letter.isalpha() else " " for letter in (text.strip().splitlines() or [""])[-1]).upper()
    named = {word for word in last.split() if word in ("A", "B", "TIE")}
    return named.pop() if len(named) == 1 and len(last.split()) <= 4 else None
