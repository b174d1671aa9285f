"""Sharing a loop over rows between cores."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

ROWS_PER_TASK = 1 << 17  # below this, starting threads costs more than it saves
_MOST_TASKS = 16  # more threads than this only wait for memory


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True) -> list[Result]:
    """Do `work` on each item. No pool outlives the call, so forking is safe."""
    threads = min(len(items), _allowed_threads()) if worthwhile else 1
    if threads < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _allowed_threads() -> int:
    """One for each core, or fewer where `joblib.parallel_config` says so. Whoever used that has imported joblib."""
    cores = os.cpu_count() or 1
    active_backend = getattr(sys.modules.get("joblib.parallel"), "get_active_backend", None)
    if active_backend is None:
        return cores
    backend, jobs = active_backend()
    if type(backend).__name__ == "SequentialBackend":
        return 1
    return cores if jobs is None else min(cores, jobs if jobs > 0 else cores + 1 + jobs)


def in_slices(work: Callable[[slice], Result], rows: int) -> list[Result]:
    """Do `work` on consecutive slices of the rows. The slices do not depend on the number of cores."""
    size = max(ROWS_PER_TASK, -(-rows // _MOST_TASKS))
    return in_threads(work, [slice(start, min(start + size, rows)) for start in range(0, rows, size)])
