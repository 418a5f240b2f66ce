"""Where tasks run: in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from loupe_core.errors import LoupeError

T = TypeVar("T")

_NOTHING_LOST = "Nothing is lost: run the ingest again"


class InProcess(Executor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def default_workers() -> int:
    """One for each core, up to the number that one coordinator can keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def open_executor(workers: int, scheduler: str | None) -> AbstractContextManager[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    if scheduler:
        return _cluster(scheduler)
    return _pool(workers) if workers > 1 else nullcontext((InProcess(), 1))


@contextmanager
def _pool(workers: int) -> Iterator[tuple[Executor, int]]:
    # A fork would inherit Polars' threads in a broken state, and the store's lock.
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), initializer=_start_worker)
    try:
        yield pool, workers
    except BrokenExecutor as error:
        raise LoupeError(f"A worker process died. {_NOTHING_LOST}, with fewer --workers if memory is short.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the coordinator's to handle.
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise LoupeError("--scheduler needs Dask: install Loupe with its `cluster` extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LoupeError(f"Cannot reach a Dask scheduler at {address}: {error}. Check the address.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
            # Dask would otherwise answer a second read of a rewritten file with the result of the first.
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (KilledWorker, TimeoutError) as error:
            raise LoupeError(f"The cluster at {address} has no working workers. {_NOTHING_LOST}.") from error
