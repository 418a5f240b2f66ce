"""Find runs by the text in their names, errors, inputs and outputs: literally, and ignoring case."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.importers import read_content
from loupe_core.store import Snapshot

_RUNS_AT_ONCE = 500
_SHORT_ESCAPES = {"\n": "n", "\t": "t", "\r": "r", '"': '"', "/": "/", "\\": r"\\"}
# The names of a payload's fields and attributes, which a common word such as "token" would match in every span.
_FIELD_NAMES = r'"key"\s*:\s*"[^"]*"|"[\w.]+"\s*:'
_JSON_GAPS = r'(?<=":) *|(?<=,) *(?=")'  # Where one writer of JSON sets a space and another does not.


def matching(selection: Selection, text: str, run_ids: Sequence[str]) -> Iterator[str]:
    """Those of `run_ids` that hold `text`, in their order.

    Payloads are searched as they were written, and a hit is then confirmed on the converted input and output, since it
    may lie in an id or a time. That is slow, so it is done only as far as the caller reads.
    """
    is_json = '":' in text
    pieces = re.split(_JSON_GAPS, text) if is_json else [text]
    pattern = "(?i)" + " *".join("".join(map(_spellings, piece)) for piece in pieces)
    named = selection.runs().filter(_holds(pattern, "name", "agent", "error") | pl.col("id").str.starts_with(text))
    in_steps = selection.steps().filter(_holds(pattern, "name", "tool", "model", "error"))
    found = pl.collect_all([named.select("id"), in_steps.select("run_id").unique()])
    certain = {run_id for frame in found for run_id in frame.to_series()}
    likely = set(_hits(selection.snapshot.spans(), pattern).select("run_id").unique().collect().to_series())

    candidates = [run_id for run_id in run_ids if run_id in certain or run_id in likely]
    for start in range(0, len(candidates), _RUNS_AT_ONCE):
        batch = candidates[start : start + _RUNS_AT_ONCE]
        unsure = [run_id for run_id in batch if run_id not in certain]
        confirmed = _confirmed(selection.snapshot, unsure, pattern, is_json=is_json)
        yield from (run_id for run_id in batch if run_id in certain or run_id in confirmed)


def _spellings(character: str) -> str:
    """A pattern for one character as itself, or escaped by one or more layers of JSON."""
    spellings = [re.escape(character)]
    if character in _SHORT_ESCAPES:
        spellings.append(r"\\+" + _SHORT_ESCAPES[character])
    if not (character.isascii() and (character.isalnum() or character == " ")):
        for cased in sorted({character, character.lower(), character.upper()}):
            units = cased.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
            spellings.append("".join(rf"\\+u{unit}" for unit in units))
    return f"(?:{'|'.join(spellings)})"


def _holds(pattern: str, *columns: str) -> pl.Expr:
    return pl.any_horizontal(pl.col(columns).str.contains(pattern).fill_null(False))


def _hits(spans: pl.LazyFrame, pattern: str) -> pl.LazyFrame:
    payload = pl.col("payload")
    values = payload.str.replace_all(_FIELD_NAMES, "")
    places = (values, payload.str.json_path_match("$.input"), payload.str.json_path_match("$.output"))
    anywhere = spans.filter(payload.str.contains(pattern)).with_columns(
        hit=pl.any_horizontal(place.str.contains(pattern) for place in places)
    )
    return anywhere.with_row_index().filter("hit")  # The index stops Polars from running the slow test first.


def _confirmed(snapshot: Snapshot, run_ids: Sequence[str], pattern: str, *, is_json: bool) -> set[str]:
    search = re.compile(pattern).search
    spans = snapshot.of_runs(run_ids).spans.filter(pl.col("payload").str.contains(pattern))
    confirmed = set()
    for run_id, record, format, kind, payload in (
        spans.select("run_id", "record", "format", "kind", "payload").collect().iter_rows()
    ):
        if run_id in confirmed:
            continue
        if record == "span":
            content = read_content(format, kind, payload)
            values = [content.input, content.output]
            if any(map(search, _texts(values))) or (is_json and search(json.dumps(values, ensure_ascii=False))):
                confirmed.add(run_id)
        elif record == "log":  # It holds nothing but a message.
            confirmed.add(run_id)
    return confirmed


def _texts(value: Any) -> Iterator[str]:
    """The keys and values in `value`, but for the frame of a conversation, which every model call has."""
    waiting = [value]  # A stack, since a trace may be nested more deeply than Python recurses.
    while waiting:
        one = waiting.pop()
        if isinstance(one, dict):
            is_message = "role" in one and ("content" in one or "tool_calls" in one)
            waiting += (item for key, item in one.items() if not (is_message and key == "role"))
            yield from (key for key in one if not is_message and key != "messages")
        elif isinstance(one, list):
            waiting += one
        elif one is not None:
            yield str(one)
