"""Run `loupe` in a process of its own that starts quickly: a fork of one that has done the slow imports."""

import gc
import multiprocessing
import os
import sys
import warnings
from contextlib import contextmanager

# None of these may run a query on import. That would start Polars' threads, which a fork does not keep.
_MODULES = ["genai_prices", "pandas", "plotly.graph_objects", "uvicorn", "loupe_core.cli", "loupe_app.server"]
_MODULES += ["loupe_app.shell", "loupe_core.ingestion.watch"]


@contextmanager
def forked_loupe(*arguments, env=None):
    """Yield a function that tells whether the command is still running. It is stopped at the end."""
    context = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
    context.set_forkserver_preload(_MODULES)
    process = context.Process(target=_run, args=(arguments, dict(env or os.environ), warnings.filters))
    process.start()
    try:
        yield process.is_alive
    finally:
        process.terminate()
        process.join(30)
        has_stopped = not process.is_alive()
        process.kill()
        assert has_stopped, "the command ignored SIGTERM"


def _run(arguments, env, warning_filters):
    gc.freeze()  # Or the garbage collector would visit, and so copy, all that the fork shares with its parent.
    os.environ.clear()
    os.environ.update(env)
    warnings.resetwarnings()
    warnings.filters.extend(warning_filters)

    from loupe_core.cli import main

    sys.exit(main(arguments))
