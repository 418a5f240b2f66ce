"""Suggest an alias for an agent that was probably renamed."""

import json
import re

from loupe_core.analysis.renames import Rename
from loupe_core.reports.formatting import day


def suggest_alias(rename: Rename) -> str:
    """It gives one line and not the whole table, because TOML does not allow a table twice."""
    return (
        f"{rename.old} stopped as {rename.new} started, on {day(rename.day)}, and their runs look alike. If it was "
        f"renamed, put this under [aliases.agent] in the store's loupe.toml to count them as one: {alias_line(rename)}"
    )


def alias_line(rename: Rename) -> str:
    key = rename.old if re.fullmatch(r"[A-Za-z0-9_-]+", rename.old) else _quoted(rename.old)
    return f"{key} = {_quoted(rename.new)}"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False).replace("\x7f", r"\u007f")  # TOML also forbids a raw DEL.
