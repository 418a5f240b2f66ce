"""Where tasks run: in this process, in a pool of processes, or on a Dask cluster."""

import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

from loupe_core.errors import LoupeError
from loupe_core.memory import tune_memory

T = TypeVar("T")

_NOTHING_LOST = "Nothing is lost: run the ingest again"


class InProcess(Executor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def default_workers() -> int:
    """One worker for each core, up to the number that one coordinator can keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)


def open_executor(workers: int, scheduler: str | None) -> AbstractContextManager[tuple[Executor, int]]:
    """An executor, and how many tasks it runs at once."""
    if scheduler:
        return _cluster(scheduler)
    return _pool(workers) if workers > 1 else nullcontext((InProcess(), 1))


class _Pool(Executor):
    """This process and `workers - 1` others. This one takes tasks too, because it is ready before the others are."""

    def __init__(self, workers: int) -> None:
        # A fork would inherit Polars' threads in a broken state, and the store's lock.
        self._processes = ProcessPoolExecutor(workers - 1, multiprocessing.get_context("spawn"), _start_worker)
        self._dispatchers = ThreadPoolExecutor(workers)
        self._idle: queue.SimpleQueue[Executor] = queue.SimpleQueue()
        for executor in (*[self._processes] * (workers - 1), InProcess()):
            self._idle.put(executor)

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return self._dispatchers.submit(self._run, partial(fn, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._dispatchers.shutdown(wait, cancel_futures=cancel_futures)
        self._processes.shutdown(wait)

    def _run(self, task: Callable[[], T]) -> T:
        executor = self._idle.get()
        try:
            return executor.submit(task).result()
        finally:
            self._idle.put(executor)


@contextmanager
def _pool(workers: int) -> Iterator[tuple[Executor, int]]:
    pool = _Pool(workers)
    try:
        yield pool, workers
    except BrokenExecutor as error:
        raise LoupeError(f"A worker process died. {_NOTHING_LOST}, with fewer --workers if memory is short.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The coordinator handles Ctrl-C.
    tune_memory(is_short_lived=True)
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
            # `pure=False` turns off Dask's cache, which would return the old result for a file that was rewritten.
            yield client.get_executor(pure=False), sum(client.nthreads().values())
        except (KilledWorker, TimeoutError) as error:
            raise LoupeError(f"The cluster at {address} has no working workers. {_NOTHING_LOST}.") from error
