"""From the name of a method to its fit."""

from collections.abc import Callable
from importlib import import_module
from typing import Protocol, runtime_checkable

from unjitter.core.errors import InputError
from unjitter.core.rows import Rows
from unjitter.methods.auto import fit_auto
from unjitter.methods.model import Model
from unjitter.methods.plain import fit_midpoint, fit_npmle


@runtime_checkable
class Procedure(Protocol):
    """A method with settings of its own."""

    def fit(self, rows: Rows) -> Model: ...


Method = str | Procedure

_PLAIN: dict[str, Callable[[Rows], Model]] = {"auto": fit_auto, "npmle": fit_npmle, "midpoint": fit_midpoint}
_THESIS = {"two-stage": "TwoStage", "theta-t": "ThetaT", "phi": "Phi"}
METHODS = (*_PLAIN, *_THESIS)


def fit_model(rows: Rows, method: Method = "auto", sequence: bool = False) -> Model:
    if not (method in METHODS if isinstance(method, str) else isinstance(method, Procedure)) or isinstance(
        method, type
    ):
        raise InputError(
            f"unknown method {method!r}: choose from {', '.join(METHODS)}, or give a procedure such as ThetaT(h=0.2)"
        )
    if sequence:
        return _fit_sequence(rows, method)
    if not isinstance(method, str):
        return method.fit(rows)
    if method in _PLAIN:
        return _PLAIN[method](rows)
    procedure: Procedure = getattr(import_module("unjitter.methods.thesis"), _THESIS[method])()
    return procedure.fit(rows)


def _fit_sequence(rows: Rows, method: Method) -> Model:
    if method != "auto":
        raise InputError('sequence needs the method "auto"; the thesis\'s rules use the order of the rows through k')
    if rows.windows.weights is not None:
        raise InputError("a sequence cannot have weights: each row is one moment in time")
    from unjitter.methods.sequence import fit_sequence

    return fit_sequence(rows)
