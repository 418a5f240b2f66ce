"""Suggest an alias for an agent that was probably renamed."""

import json
from collections.abc import Sequence

from loupe_core.analysis.renames import Rename
from loupe_core.reports.formatting import day

HOW_TO_ALIAS = "If it was renamed, add this to loupe.toml in the store, and every report treats both as one agent."


def describe_rename(rename: Rename) -> str:
    return f"{rename.old} stopped as {rename.new} started, on {day(rename.day)}, and their runs look alike."


def alias_lines(renames: Sequence[Rename], *, has_aliases: bool = False) -> str:
    """The TOML to paste. A table cannot be declared twice, so `has_aliases` makes its heading a comment."""
    heading = "# Under [aliases.agent]:" if has_aliases else "[aliases.agent]"
    return "\n".join([heading, *(f"{_quoted(one.old)} = {_quoted(one.new)}" for one in renames)])


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False).replace("\x7f", r"\u007f")  # TOML also forbids a raw DEL.
