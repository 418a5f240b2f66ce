"""Memory management for a process that only runs Loupe. The library leaves its caller's process alone."""

import atexit
import gc
import os


def tune_memory(*, is_short_lived: bool) -> None:
    """Call this before Polars is imported."""
    # By default, Polars' allocator frees large buffers at once, so each batch or query would cause new page faults.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:2000,oversize_threshold:0,narenas:1")
    if is_short_lived:
        gc.set_threshold(200_000)  # Collect less often: imports and decoding make millions of objects, and few cycles.
        atexit.register(gc.freeze)  # Skip the collection at exit, which would scan them all.
