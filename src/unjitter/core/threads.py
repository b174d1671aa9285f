"""Sharing a loop over rows between cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this, starting threads costs more than it saves.
ROWS_PER_TASK = 1 << 17


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], worthwhile: bool = True) -> list[Result]:
    """Do `work` on each item. No pool outlives the call, so forking is safe."""
    if not worthwhile or len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(len(items), os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))


def in_slices(work: Callable[[slice], Result], rows: int) -> list[Result]:
    """Do `work` on consecutive slices of the rows. The slices do not depend on the number of cores."""
    size = max(ROWS_PER_TASK, -(-rows // 16))
    return in_threads(work, [slice(start, min(start + size, rows)) for start in range(0, rows, size)])
