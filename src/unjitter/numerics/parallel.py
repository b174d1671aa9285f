"""Independent tasks, on whatever joblib is set to use."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """The results, in order: from a thread on each core, unless `joblib.parallel_config` says otherwise."""
    from joblib.parallel import Parallel, delayed, get_active_backend

    backend, jobs = get_active_backend()
    return_as = "generator" if backend.supports_return_generator else "list"
    yield from Parallel(jobs or -1, prefer="threads", return_as=return_as)(delayed(work)(item) for item in items)
