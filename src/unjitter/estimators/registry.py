"""The estimators that can be chosen by name."""

from dataclasses import fields
from typing import Any

from unjitter.estimators.mixture import Mixture
from unjitter.estimators.plain import Midpoint, PlugInNpmle
from unjitter.estimators.posterior import Estimator
from unjitter.estimators.thesis import Phi, ThetaT, TwoStage
from unjitter.numerics.errors import InputError

Method = str | Estimator
ESTIMATORS: dict[str, Any] = {kind.name: kind for kind in (Mixture, PlugInNpmle, Midpoint, TwoStage, ThetaT, Phi)}


def choose_estimator(method: Method = "auto", sequence: bool = False) -> Estimator:
    estimator = ESTIMATORS[method]() if isinstance(method, str) and method in ESTIMATORS else method
    if isinstance(estimator, str | type) or not isinstance(estimator, Estimator):
        choices = f"choose from {', '.join(ESTIMATORS)}, or give a procedure such as ThetaT(h=0.2)"
        raise InputError(f"unknown method {method!r}: {choices}")
    if not sequence:
        return estimator
    if estimator != Mixture():
        raise InputError('sequence needs the method "auto"; the thesis\'s rules use the order of the rows through k')
    from unjitter.estimators.sequence import SequenceMixture

    return SequenceMixture()


def settings_of(name: str) -> list[str]:
    """The arguments that the estimator of this name takes."""
    return [field.name for field in fields(choose_estimator(name))]  # type: ignore[arg-type]
