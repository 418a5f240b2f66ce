"""Each recorded answer beside the new one, those that differ most first."""

from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Indel

from loupe_core.analysis.compare.metrics import SCORE
from loupe_core.analysis.compare.strata import Frames
from loupe_core.analysis.replay.checks import AGREEMENTS, CHECKS, USES_TOOLS
from loupe_core.analysis.replay.judgements import PREFERENCE
from loupe_core.analysis.replay.rows import Answered
from loupe_core.analysis.replay.sample import RecordedCall
from loupe_core.analysis.replay.stored import Answer
from loupe_core.analysis.run.messages import message_of

_COMPARED_CHARACTERS = 2000


class Pair(NamedTuple):
    call: RecordedCall
    answer: Answer
    failed_checks: list[str]
    similarity: float


def pairs_of(calls: Sequence[Answered], sides: Frames) -> list[Pair]:
    pairs = []
    for (call, answer, _), was, now in zip(calls, *(side.iter_rows(named=True) for side in sides), strict=True):
        bad = [name for name, is_good in CHECKS.items() if name != USES_TOOLS and now[SCORE + name] == (not is_good)]
        bad = [name for name in bad if name in AGREEMENTS or was[SCORE + name] != now[SCORE + name]]
        bad += [PREFERENCE] * (now.get(SCORE + PREFERENCE) == 0) + ["failed"] * bool(now["failed"])
        texts = (_compared(message) for message in (call.content.output, answer.output or {}))
        pairs.append(Pair(call, answer, bad, Indel.normalized_similarity(*texts)))
    return sorted(
        pairs, key=lambda pair: (not pair.failed_checks, pair.failed_checks == ["same_arguments"], pair.similarity)
    )


def _compared(message: object) -> str:
    """Without the reasoning and the ids of tool calls, which always differ."""
    read = message_of(message)
    return " ".join([read.text, *(call.name + call.arguments for call in read.calls)])[:_COMPARED_CHARACTERS]
