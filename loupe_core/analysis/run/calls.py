"""Which call may follow from which, judged by the tree and the times. No payload is read."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from loupe_core.analysis.run.tree import END_MS, IS_OWN_CALL, START_MS, children_of, preorder

_RECENT = 3  # A call to write a title or check a guardrail may come between two turns of a conversation.


@dataclass(frozen=True)
class Calls:
    earlier: dict[int, list[int]]  # For each model call, those whose conversation it may continue, likeliest first.
    tools_after: dict[int, list[int]]  # For a model call, the tool calls that its reply may have asked for.


class _Call(NamedTuple):
    idx: int
    end_ms: float
    finished_before: int | None  # The last call that had ended when this one began.


def calls_of(steps: pl.DataFrame) -> Calls:
    """Calls inside a tool form a separate conversation. No call continues a failed call."""
    parents = steps["parent_idx"].to_list()
    rows = steps.select("kind", "name", IS_OWN_CALL, pl.col("error").is_null(), START_MS, END_MS).rows()
    places: dict[int | None, tuple[int | None, int]] = {None: (None, 0)}  # The tool above, and the path of names.
    in_tool: dict[int | None, list[_Call]] = defaultdict(list)
    on_path: dict[tuple[int | None, int], int] = {}
    calls = Calls({}, {})
    for idx in preorder(children_of(parents)):
        kind, name, own, worked, start, end = rows[idx]
        tool, path = place = places[parents[idx]]
        places[idx] = (idx if kind == "tool" and own else tool, path if kind == "llm" else hash((path, name)))
        if kind == "tool" and own and in_tool[tool]:
            calls.tools_after.setdefault(in_tool[tool][-1].idx, []).append(idx)
        elif kind == "llm":
            recent = in_tool[tool][: -_RECENT - 1 : -1]
            finished = (recent[0].idx if recent[0].end_ms <= start else recent[0].finished_before) if recent else None
            likely = [*(call.idx for call in recent), on_path.get(place), finished]
            calls.earlier[idx] = [one for one in dict.fromkeys(likely) if one is not None]
            if own and worked:
                in_tool[tool].append(_Call(idx, end, finished))
                on_path[place] = idx
    return calls
