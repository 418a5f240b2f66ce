"""A score as an importer reads it, and which way the usual score names point."""

import re
from functools import lru_cache
from typing import Literal

import msgspec

Direction = Literal[1, -1]  # 1: higher is better.

_HIGHER = frozenset(
    """accuracy accurate adherence clarity coherence coherent completeness conciseness correct correctness csat f1
    factual factuality faithful faithfulness feedback fluency grounded groundedness harmlessness helpful helpfulness
    liked nps pass passed precision quality rating recall relevance relevancy relevant resolved reward safety
    satisfaction satisfied stars success thumb thumbs thumbsup upvote useful usefulness""".split()  # noqa: SIM905
)
_LOWER = frozenset(
    """bias biased complaint dislike disliked downvote error errors fail failed failure frustration hallucinated
    hallucination hallucinations harm harmful harmfulness inaccuracy incorrect irrelevance irrelevant jailbreak leak
    leakage loss maliciousness risk thumbsdown toxic toxicity unhelpful unsafe violation violations""".split()  # noqa: SIM905
)
# With one of these words, a name may mean the opposite of its other words, or no measure of quality at all.
_UNCLEAR = frozenset(
    """no non not free without anti avoidance low poor bad negative lack missing drop gap distance issue issues count
    length time latency cost handling recovery resistance""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+[0-9]*(?![a-z])")


class Score(msgspec.Struct, gc=False, kw_only=True):
    """One judgement of a step, a run or a session. It has a value, a label, or both."""

    # What was judged, as far as the source says. The run is found at query time.
    run_id: str | None = None
    span_id: str | None = None
    response_id: str | None = None
    session: str | None = None

    name: str
    value: float | None = None
    label: str | None = None
    comment: str | None = None
    at: int | None = None  # Microseconds since 1970, UTC.
    updated_at: int | None = None

    # These tell apart the scores that have one target and one name.
    score_id: str | None = None
    user: str | None = None  # Who gave it.
    is_copy: bool = False  # From a column of a Langfuse export, which repeats scores without their ids.


@lru_cache(maxsize=1024)
def usual_direction(name: str) -> Direction | None:
    """Judged by the words of the name. None if they say nothing, or point both ways."""
    words = set(re.sub(r"thumbs? down", "thumbsdown", " ".join(_WORD.findall(name)).lower()).split())
    higher, lower = bool(words & _HIGHER), bool(words & _LOWER)
    if higher == lower or words & _UNCLEAR:
        return None
    return 1 if higher else -1
