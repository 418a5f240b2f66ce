"""Run `loupe` commands in processes that are killed, or run out of disk, at a chosen moment.

A stage is a moment at which the disk differs from the stage before: ahead of a rename or a delete, and ahead of the
start and the end of a transaction. Faults are injected around the standard library's functions. One server imports
Loupe, and forks a process for each command.
"""

import errno
import gc
import itertools
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

_STAGES = ("BEGIN IMMEDIATE", "COMMIT", "VACUUM", "PRAGMA wal_checkpoint")


@contextmanager
def faulty_loupe():
    """Yield `run(*arguments, **fault)`, which returns the exit status, negative for a signal, and standard error."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", __name__], cwd=Path(__file__).parents[2], **pipes) as server:

        def run(*arguments, **fault):
            print(json.dumps([list(map(str, arguments)), fault]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield run


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _inject(*, kill_at=None, full_from=None, file_limit=None, kill_after=None):
    stages, syncs = itertools.count(1), itertools.count(1)
    latest = None

    def stage(name):
        nonlocal latest
        if name != latest and next(stages) == kill_at:
            _die()
        latest = name

    def trace(statement):
        if statement.startswith(_STAGES):
            stage(statement)

    def staged(real):
        def call(path, *arguments, **options):
            if Path(path).exists():
                stage((real, Path(path).parent))  # Deleting many files of one folder is one stage.
            return real(path, *arguments, **options)

        return call

    def fsync(descriptor, real=os.fsync):
        if full_from and next(syncs) >= full_from:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real(descriptor)

    def connect(*arguments, real=sqlite3.connect, **options):
        db = real(*arguments, **options)
        db.set_trace_callback(trace)
        return db

    os.replace, os.unlink, os.fsync, sqlite3.connect = staged(os.replace), staged(os.unlink), fsync, connect
    if file_limit is not None:  # The kernel then cuts writes short, as on a full disk, SQLite's too.
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    if kill_after is not None:
        threading.Timer(kill_after, _die).start()


def _serve():
    import loupe_core.ingestion.rebuilding
    import loupe_core.pruning  # noqa: F401 - imported once here, and not in every fork
    from tests.support.cli import loupe

    loupe("--version")  # Builds the command parser, once too.
    gc.freeze()
    for line in sys.stdin:
        arguments, fault = json.loads(line)
        read_end, write_end = os.pipe()
        if not (child := os.fork()):
            _inject(**fault)
            result = loupe(*arguments)
            os.write(write_end, result.err.encode())
            os._exit(result.status)
        os.close(write_end)
        with os.fdopen(read_end) as messages:
            said = messages.read()
        print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said]), flush=True)


if __name__ == "__main__":
    _serve()
