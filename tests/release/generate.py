"""Write what repeats the code: `python -m tests.release.generate` (or `make generated`).

`docs/cli.md` is replaced. `tests/public_surface.txt` is a promise, so lines are only ever added to it.
"""

import inspect
import tempfile
from collections.abc import Iterator
from dataclasses import fields
from datetime import timedelta
from pathlib import Path

import typer

import loupe_core
from loupe_app.shell import VIEWS
from loupe_core import sdk
from loupe_core.cli import app
from loupe_core.schema.dimensions import DIMENSIONS
from loupe_core.schema.filter import DATE_KEYS
from tests.support.cli import loupe
from tests.support.loopback import json_reply, scripted_server
from tests.support.model_replies import CHAT
from tests.support.records import START, llm, run, tool, write

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "docs" / "cli.md"
SURFACE = ROOT / "tests" / "public_surface.txt"
COMMANDS = typer.main.get_command(app).commands

REPORTS = [
    ["check", "--at", "2026-12-01"],
    ["summary", "--by", "agent"],
    ["dimensions"],
    ["scores"],
    ["sessions"],
    ["session", "chat-0"],
    ["runs"],
    ["show", "0-0"],
    ["sources"],
    ["diff", "0-0", "9-1"],
    ["failures"],
    ["costs", "--what-if", "gpt-4.1-mini", "--by", "agent"],
    ["swaps"],
    ["compare", "--baseline", "model=gpt-4o-mini", "--candidate", "model=gpt-4.1"],
    ["prune", "--where", "until=2026-10-29", "--yes"],
]
# Objects whose keys are data, such as the names of models, and values that are the traces' own.
KEYED_BY_DATA = {
    *("models", "cost_by_model", "cost_by_agent", "tool_calls", "tool_errors", "outcomes", "problems", "tools"),
    *("by_model", "by_agent", "by_day", "by_tag", "by_user", "by_environment", "by_service", "bridge_by_agent"),
    *("unpriced", "dearest_runs", "silent_agents", "key", "scores", "sampled", "labels", "by_month"),
}
CONTENT = {"attributes", "input", "output"}
_REQUEST = {"messages": [{"role": "user", "content": "Hello"}]}


def reference() -> str:
    sections = [
        "# Commands\n\nGenerated from `--help` by `make generated`. "
        "See also [filters](counting.md#filters) and [JSON and exit status](python.md#json).\n"
    ]
    for name, command in COMMANDS.items():
        context = command.context_class(command, info_name=f"loupe {name}", terminal_width=110, max_content_width=110)
        sections.append(f"## loupe {name}\n\n```\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


def surface() -> set[str]:
    with tempfile.TemporaryDirectory() as scratch:
        traces, store = write(Path(scratch, "a.jsonl"), *_runs()), Path(scratch, "store")
        lines = {*_keys("json ingest ", loupe("ingest", traces, "--store", store, "--json").json)}
        lines |= {*_python(store), *_flags()}
        bill = Path(scratch, "bill.csv")
        bill.write_text("month,model,amount_usd\n2026-11,gpt-4.1,5\n", encoding="utf-8")
        for report in (["export", "--out", Path(scratch, "runs.pb")], ["reconcile", bill], *REPORTS):
            lines |= _report_keys(report, store)
        with scripted_server(json_reply(CHAT)) as provider:
            lines |= _report_keys(["rerun", "9-1", "--step", 1, "--base-url", provider.url], store)
            lines |= _report_keys(
                ["replay", "--model", "gpt-4o", "--sample", 2, "--base-url", provider.url, "--yes"], store
            )
    return lines | {f"page /{path}" for path in VIEWS} | {f"filter {key}" for key in (*DIMENSIONS, *DATE_KEYS)}


def _report_keys(arguments: list[object], store: Path) -> set[str]:
    return {*_keys(f"json {arguments[0]} ", loupe(*arguments, "--store", store, "--json").json)}


def _runs():
    for day in range(10):
        for i in range(10):
            call = llm(model="gpt-4o-mini" if day < 5 else "gpt-4.1", tokens=(5000, 100), input=_REQUEST, output="Hi")
            steps, at = (call, call, tool("search", error=None if i else "no")), START + timedelta(days=day - 5)
            score = {"type": "score", "run_id": f"{day}-{i}", "name": "correctness", "value": i / 10}
            yield [*run(f"{day}-{i}", *steps, at=at, session=f"chat-{day}"), score]


def _flags() -> Iterator[str]:
    for name, command in COMMANDS.items():
        yield f"command {name}"
        yield from (f"command {name} {flag}" for one in command.params for flag in one.opts if flag.startswith("-"))


def _python(store: Path) -> Iterator[str]:
    opened = loupe_core.open_store(store)
    callables = {name: getattr(loupe_core, name) for name in loupe_core.__all__}
    callables |= {f"sdk.{name}": getattr(sdk, name) for name in sdk.__all__}
    for prefix, owner in (("open_store().", opened), ("Filter.", loupe_core.Filter())):
        callables |= {prefix + name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}
    for name, function in callables.items():
        yield f"python {name}"
        for position, one in enumerate(inspect.signature(function).parameters.values()):
            if one.kind is one.VAR_KEYWORD:  # Its name is no part of a call.
                yield f"python {name}(**)"
                continue
            place = position if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD) else "keyword"
            yield f"python {name}({one.name}) {place} {'required' if one.default is one.empty else 'optional'}"
    yield from (f"python ingest().{field.name}" for field in fields(loupe_core.ingest([], store)))
    for table in ("runs", "steps", "scores"):
        yield from (f"column {table}.{column}" for column in getattr(opened, table)().collect_schema())


def _keys(path: str, value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _keys(path + "[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            name = "*" if path.rpartition(".")[2] in KEYED_BY_DATA else key
            yield f"{path}.{name}"
            if name not in CONTENT:
                yield from _keys(f"{path}.{name}", item)


def promised() -> set[str]:
    return set(SURFACE.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    REFERENCE.write_text(reference(), encoding="utf-8", newline="\n")
    SURFACE.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())), encoding="utf-8", newline="\n")
