"""Recover true values, and their distribution, from measurements known only to within a window.

>>> import unjitter as uj
>>> uj.denoise([4.0, 5.0], noise=(0, 2), method="midpoint")
[3.0, 4.0]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unjitter import compound
    from unjitter.api.functions import denoise, fit, fit_intervals, load, npmle, windows
    from unjitter.api.result import Fit
    from unjitter.core.errors import ConvergenceError, InputError
    from unjitter.core.tilt import TruncatedExponential
    from unjitter.inference.noise_check import NoiseWarning

__all__ = [
    "ConvergenceError",
    "Fit",
    "InputError",
    "NoiseWarning",
    "TruncatedExponential",
    "compound",
    "denoise",
    "fit",
    "fit_intervals",
    "load",
    "npmle",
    "windows",
]

# Names are imported on first use, because Numba alone takes three times as long to import as NumPy.
_HOMES = {
    **dict.fromkeys(["denoise", "fit", "fit_intervals", "load", "npmle", "windows"], "api.functions"),
    **dict.fromkeys(["ConvergenceError", "InputError"], "core.errors"),
    "TruncatedExponential": "core.tilt",
    "Fit": "api.result",
    "NoiseWarning": "inference.noise_check",
}

if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> Any:
        if name in ("compound", "sklearn"):
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
