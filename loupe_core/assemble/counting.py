"""Count each call, and each token, once. `docs/counting.md` states the rules."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from loupe_core.assemble.node import Node, edit_as_nodes
from loupe_core.assemble.twins import Sibling, merge_twins
from loupe_core.schema.tables import HAS_USAGE, IS_RETRIEVAL, USAGE

_HANDOFF = "transfer_to_agent"


def count_once(steps: pl.DataFrame) -> pl.DataFrame:
    """Add `counted`, `left_out` and `twin_of` to numbered steps, and clear the usage that must not be summed."""
    replayed = pl.col("replayed")
    has_model = pl.coalesce("response_model", "request_model").is_not_null()
    steps = steps.with_columns(
        pl.when(~replayed).then(pl.col(USAGE)),
        is_call=~replayed & ((pl.col("kind") == "llm") | (IS_RETRIEVAL & (has_model | HAS_USAGE))),
        counted=~replayed,
        left_out=pl.when(replayed).then(pl.lit("replayed")),
        twin_of=pl.lit(None, pl.Int64),
    )
    in_doubt = pl.col("run_id").is_in(_runs_in_doubt(steps).implode())
    doubtful = steps.filter(in_doubt)
    if doubtful.is_empty():
        return steps
    return pl.concat([steps.filter(~in_doubt), edit_as_nodes(doubtful, _recount)]).sort("run_id", "idx")


def _runs_in_doubt(steps: pl.DataFrame) -> pl.Series:
    """The runs that a counting rule could change. All other runs skip the slow walk through their tree."""
    children = steps.select("run_id", "kind", "error", idx="parent_idx")
    parents = steps.filter("is_call").join(children, on=["run_id", "idx"], how="semi")
    totals = steps.filter(HAS_USAGE & ~pl.col("is_call"))
    stages = children.filter((pl.col("kind") == "tool") | pl.col("error").is_not_null())
    tools = steps.filter(kind="tool").join(stages, on=["run_id", "idx"], how="semi")
    calls = steps.filter("is_call")
    scopes = calls.filter(pl.col("scope").n_unique().over("run_id") > 1)
    ids = calls.drop_nulls("call_id").filter(pl.len().over("run_id", "call_id") > 1)
    return pl.concat([found["run_id"] for found in (parents, totals, tools, scopes, ids)]).unique()


def _recount(nodes: Sequence[Node]) -> None:
    starts = [row for row, node in enumerate(nodes) if node.idx == 0]
    for start, end in zip(starts, [*starts[1:], len(nodes)], strict=True):
        _count_run(nodes[start:end])


@dataclass(slots=True)
class _Subtree:
    """A summary of a step and the steps below it, for its parent."""

    top: Node | None = None
    # By kind. At most two are kept, which is enough to distinguish one from several.
    calls: dict[str, list[Node]] = field(default_factory=dict)
    usage: set[str] = field(default_factory=set)  # The kinds of the steps that report usage.
    models: set[tuple[str | None, str | None]] = field(default_factory=set)  # Provider and model of the chat calls.


def _count_run(nodes: Sequence[Node]) -> None:
    """Apply the rules to one run, from its leaves upwards.

    `nodes[i].idx` is `i`, and a parent comes before its children.
    """
    children: dict[int | str | None, list[_Subtree]] = defaultdict(list)
    for node in reversed(nodes):
        below = _combine(_without_successors(node, children.pop(node.idx, [])))
        if node.idx == 0 and node.parent_id is None and not node.is_call:
            # Steps whose parent is missing are somewhere below the top step, so its total includes them.
            below.usage.update(*(orphan.usage for parent, found in children.items() if parent for orphan in found))
        children[node.parent_id if node.parent_idx is None else node.parent_idx].append(_settle(node, below))
        if node.parent_idx is not None and nodes[node.parent_idx].kind == "tool":
            _merge_tool(node, nodes[node.parent_idx])
    for roots in children.values():
        _combine(roots)
    for node in nodes:
        while node.twin_of is not None and (further := nodes[node.twin_of].twin_of) is not None:
            node.twin_of = further
        if node.twin_of is not None and node.kind == "tool":
            nodes[node.twin_of].error = nodes[node.twin_of].error or node.error


def _without_successors(node: Node, below: list[_Subtree]) -> list[_Subtree]:
    """Leave out the agent that a call handed over to. Google's ADK keeps the call's span open while that agent runs."""
    if node.is_call and any(s.top and _HANDOFF in (s.top.name or "") for s in below):
        return [s for s in below if s.top and s.top.is_call]
    return below


def _is_same_call(child: Node, tool: Node) -> bool:
    """Whether a span is a second record of the tool call above it, as from an MCP client, or one stage of it."""
    if child.call_id and tool.call_id:
        return child.call_id == tool.call_id
    if child.kind == "tool":
        return child.tool == tool.tool and child.scope != tool.scope
    return child.name == f"{tool.name}.execution"


def _merge_tool(child: Node, parent: Node) -> None:
    if child.left_out == "replayed" or not _is_same_call(child, parent):
        return
    parent.error = parent.error or child.error
    if child.kind == "tool" and parent.counted:
        parent.counted, parent.left_out, parent.twin_of = False, "twin", child.idx
        if child.has_usage:
            parent.drop_usage()


def _combine(siblings: Sequence[_Subtree]) -> _Subtree:
    merge_twins(
        [
            Sibling(s.top, s.calls[s.top.kind][0])
            for s in siblings
            if s.top and s.top.is_call and len(s.calls[s.top.kind]) == 1
        ]
    )
    below = _Subtree()
    for sibling in siblings:
        below.usage |= sibling.usage
        below.models |= sibling.models
        for kind, calls in sibling.calls.items():
            counted = [*below.calls.get(kind, ()), *(call for call in calls if call.counted)]
            below.calls[kind] = sorted(counted, key=lambda call: call.unanswered)[:2]
    return below


def _settle(node: Node, below: _Subtree) -> _Subtree:
    """Decide whether `node` and its usage count, given the steps below it. Return the summary that includes it."""
    reported = node.has_usage
    inner = below.calls.get(node.kind, []) if node.is_call else []
    # If the node wraps one call, or one answer and its failed attempts, it is a second record of that call.
    is_one_call = len(inner) == 1 or [call.unanswered for call in inner] == [False, True]
    # But a cached answer sends no request, so a billed call below it is another call.
    if is_one_call and (inner[0].unbilled or node.unbilled != "cached"):
        inner[0].absorb(node)
    else:
        if inner:
            node.counted, node.left_out = False, "wrapper"
        elif node.is_call:
            below.calls[node.kind] = [node]
            if node.kind == "llm":
                below.models.add((node.provider, node.response_model or node.request_model))
        if reported and _repeats(node, below.usage):
            node.drop_usage()
            node.left_out = node.left_out or "totals"
        elif reported and not (node.response_model or node.request_model) and len(below.models) == 1:
            [(node.provider, node.response_model)] = below.models

    if node.kind == "tool":  # A model call inside a tool is a separate call, so hide it from the steps above.
        return _Subtree(top=node)
    if reported:
        below.usage.add(node.kind)
    below.top = node
    return below


def _repeats(node: Node, usage_below: set[str]) -> bool:
    """Whether the usage of `node` is a total of the steps below it. Chat usage is never a total of embeddings only."""
    is_chat = node.kind == "llm" or bool(node.output_tokens)
    return bool(usage_below - {"retrieval"} if is_chat else usage_below)
