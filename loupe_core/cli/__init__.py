"""The `loupe` command. Commands import what they need when they run, so that `--help` answers at once."""

import os
import sys
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from loupe_core.cli import (
    check,
    compare,
    costs,
    diff,
    dimensions,
    export,
    failures,
    ingest,
    mcp,
    prune,
    reconcile,
    replay,
    rerun,
    runs,
    scores,
    sdk,
    serve,
    sessions,
    show,
    sources,
    sql,
    summary,
    swaps,
)
from loupe_core.cli.config import with_config_option
from loupe_core.cli.output import note, say
from loupe_core.errors import LoupeError, check_unicode
from loupe_core.memory import tune_memory

_SERVERS = ("serve", "demo", "watch", "mcp")
_PATHS_OR_BUCKETS = ("paths", "folders")  # These arguments are text, as a `Path` would spoil an address.


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        tune_memory(is_short_lived=self.name not in _SERVERS)
        return super().parse_args(ctx, check.with_default_address(args) if self.name == "check" else args)

    def invoke(self, ctx: Any) -> Any:
        """Check the text arguments of every command in one place. A path is not checked: it may hold any bytes."""
        for name, given in ctx.params.items():
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, str) and (name not in _PATHS_OR_BUCKETS or "://" in value):
                    check_unicode(value)
        return super().invoke(ctx)


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    serve.serve,
    serve.demo,
    ingest.ingest,
    ingest.watch,
    sources.sources,
    sources.files,
    check.check,
    summary.summary,
    dimensions.dimensions,
    costs.costs,
    reconcile.reconcile,
    swaps.swaps,
    compare.compare,
    replay.replay,
    failures.failures,
    scores.scores,
    runs.runs,
    show.show,
    sessions.sessions,
    sessions.session,
    diff.diff,
    sql.sql,
    mcp.mcp,
    export.export,
    rerun.rerun,
    prune.prune,
    sdk.sdk,
):
    app.command(cls=_Command)(with_config_option(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"loupe {version('agent-loupe')}")
        raise typer.Exit


@app.callback()
def _loupe(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Cost reviews, regression checks and run waterfalls from a folder of LLM-agent traces.

    Start with `loupe demo`, or `loupe serve FOLDER`.
    """


@cache
def _parser() -> Any:
    """Calling `app` would read the signatures of all commands again each time."""
    return typer.main.get_command(app)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Exit status: 0 done, 1 done with findings, 2 could not do it."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return int(_parser()(list(arguments) or ["--help"], prog_name="loupe", standalone_mode=False) or 0)
    except typer.TyperException as error:
        note(f"loupe: {error.format_message()} See `loupe --help`, or a command's own --help.")
    except LoupeError as error:
        note(f"loupe: {error}")
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        note(f"loupe: {error.strerror or error}{place}. Check the path, its permissions and the disk's free space.")
    except typer.Abort:
        note("loupe: Stopped; nothing was changed.")
    except (KeyboardInterrupt, SystemExit):
        raise
    # A traceback would exit with 1, which looks like a failed gate. A panic in Polars is not an `Exception`.
    except BaseException as error:
        if os.environ.get("LOUPE_TRACEBACK"):
            raise
        note(f"loupe: Unexpected {error!r:.500}. This is a fault in Loupe: LOUPE_TRACEBACK=1 shows where.")
    return 2
