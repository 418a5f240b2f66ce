"""Find runs by the text in their names, errors, inputs, outputs and attributes. Case is ignored."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from loupe_core.analysis.selection import Selection
from loupe_core.importers import read_content
from loupe_core.schema.attributes import values_text
from loupe_core.schema.dimensions import LABELS
from loupe_core.store import Snapshot

_RUNS_AT_ONCE = 500
_SHORT_ESCAPES = {"\n": "n", "\t": "t", "\r": "r", '"': '"', "/": "/", "\\": r"\\"}
# The names of a payload's fields and attributes, which a common word such as "token" would match in every span.
_FIELD_NAMES = r'"key"\s*:\s*"[^"]*"|"[\w.]+"\s*:'
_TERMS = re.compile(r'["“]([^"“”]+)["”]|([^\s"“”]\S*)')  # A phrase in quotes, or a word.
_JSON_GAPS = r'(?<=":) *|(?<=,) *(?=")'  # Where one writer of JSON puts a space and another does not.


class _Matches(NamedTuple):
    """The runs that may contain one word or phrase."""

    pattern: str
    certain: set[str]
    likely: set[str]  # A payload matches as it was written, but the match may be in an id or a time.


def matching(selection: Selection, text: str, run_ids: Sequence[str]) -> Iterator[str]:
    """Those of `run_ids` that contain every word of `text`, in their order. Quotes make a phrase, and so does JSON.

    A likely match is confirmed on the converted input and output. That is slow, so it is done only as far as the
    caller reads.
    """
    is_json = '":' in text
    terms = [] if is_json else [phrase or word for phrase, word in _TERMS.findall(text)]
    candidates, found = list(run_ids), []
    for term in sorted(dict.fromkeys(terms or [text]), key=len, reverse=True):  # A long term rules out the most runs.
        if candidates:
            found.append(matches := _matches(selection, term, candidates, is_json=is_json))
            candidates = [run_id for run_id in candidates if run_id in matches.certain or run_id in matches.likely]

    for start in range(0, len(candidates), _RUNS_AT_ONCE):
        batch = candidates[start : start + _RUNS_AT_ONCE]
        for pattern, certain, _ in found:
            unsure = [run_id for run_id in batch if run_id not in certain]
            confirmed = _confirmed(selection.snapshot, unsure, pattern, is_json=is_json)
            batch = [run_id for run_id in batch if run_id in certain or run_id in confirmed]
        yield from batch


def _matches(selection: Selection, term: str, run_ids: Sequence[str], *, is_json: bool) -> _Matches:
    pieces = re.split(_JSON_GAPS, term) if is_json else [term]
    pattern = "(?i)" + " *".join("".join(map(_spellings, piece)) for piece in pieces)
    spans = selection.snapshot.spans().filter(pl.col("run_id").is_in(pl.Series(run_ids).implode()))
    in_run = _contains(pattern, pl.col("name", "agent", "error", *LABELS), pl.col("tags").list.join("\x1f"))
    certain = pl.collect_all(
        [
            selection.runs().filter(in_run | pl.col("id").str.starts_with(term)).select("id"),
            selection.steps().filter(_contains(pattern, pl.col("name", "tool", "model", "error"))).select("run_id"),
            spans.filter(_contains(pattern, values_text(pl.col("attributes", "resource_attributes")))).select("run_id"),
        ]
    )
    likely = _hits(spans, pattern).select("run_id").unique().collect()
    return _Matches(pattern, {one for frame in certain for one in frame.to_series().unique()}, set(likely.to_series()))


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


def _contains(pattern: str, *texts: pl.Expr) -> pl.Expr:
    return pl.any_horizontal(text.str.contains(pattern).fill_null(False) for text in texts)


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
    """The keys and values in `value`, except those that every conversation has, such as `role`."""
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
