"""How kernels are compiled.

Numba's cache does not see edits to a callee in another file, so a kernel calls only kernels of its own file.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop over arrays, keeping the order of its arithmetic."""
    return _compile(function)


def vector_kernel(function: Function) -> Function:
    """Compile a loop whose sums may be reordered, so that it can use vector instructions. Infinities stay valid."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compile(function: Function, fastmath: set[str] | bool = False) -> Function:
    # An explicit False stops a callee from inheriting its caller's fastmath.
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "fastmath": fastmath}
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
