"""How kernels are compiled.

Numba's cache does not see edits to a callee in another file, so a kernel calls only kernels of its own file.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.extending import register_jitable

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


def inlinable(function: Function) -> Function:
    """Leave a function as it is for NumPy's arrays, and let the kernels of its file call it on single numbers."""
    return cast(Function, register_jitable(function))


def _compile(function: Function, **changes: Any) -> Function:
    compiled = numba.njit(**_OPTIONS | changes)(function)
    with suppress(RuntimeError):  # no folder for the cache is writable
        compiled._cache = _Cache(function)  # what cache=True does, with Numba's own class
    return cast(Function, compiled)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a full disk, or a file that a crash or another version left, must not stop work."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once a process. Numba sends the event only when its cache has missed."""

    said = False

    def on_start(self, compiling: Any) -> None:
        # Other people's functions come by too, and one made by `exec` has no module.
        module = getattr(compiling.data["dispatcher"].py_func, "__module__", None) or ""
        if not self.said and module.startswith("unjitter."):
            self.said = True
            logging.getLogger("unjitter").warning("unjitter is compiling its loops for this machine (first use only).")

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
