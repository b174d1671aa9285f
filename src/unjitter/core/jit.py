"""How kernels are compiled.

Numba's cache does not see edits to a callee in another file, so a kernel calls only kernels of its own file.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# An explicit False stops a callee from inheriting its caller's fastmath.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": False}
_REORDER = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile a loop over arrays, keeping the order of its arithmetic."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile a loop whose sums may be reordered, so that it can use vector instructions. Infinities stay valid."""
    return _compile(function, fastmath=_REORDER)


def bare_kernel(function: Function) -> Function:
    """Compile a loop that makes no array. It then counts no references, which is most of the cost of a short call."""
    return _compile(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that makes no array and that only kernels call, sparing its wrapper. Sums may be reordered."""
    return cast(
        Function, numba.njit(**_OPTIONS | {"fastmath": _REORDER}, _nrt=False, no_cpython_wrapper=True)(function)
    )


def _compile(function: Function, **changes: Any) -> Function:
    options = _OPTIONS | changes
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder for the cache is writable
        return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once a process. Numba sends the event only when its cache has missed."""

    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].py_func.__module__.startswith("unjitter."):
            self.said = True
            logging.getLogger("unjitter").warning("unjitter is compiling its loops for this machine (first use only).")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
