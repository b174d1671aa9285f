"""The compound decision problem of Nogami (1975): its procedures, oracle, regret, distances and bounds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from unjitter.compound import bounds
    from unjitter.compound.designs import DESIGNS, SEQUENCES
    from unjitter.compound.distances import levy_distance, rho
    from unjitter.compound.oracles import envelope, oracle
    from unjitter.compound.sampling import sample_readings
    from unjitter.compound.simulation import Simulated, extended_envelope, regret
    from unjitter.compound.studies import Study, study
    from unjitter.core.tilt import TruncatedExponential
    from unjitter.methods.thesis import Phi, ThetaT, TwoStage

__all__ = [
    "DESIGNS",
    "SEQUENCES",
    "Phi",
    "Simulated",
    "Study",
    "ThetaT",
    "TruncatedExponential",
    "TwoStage",
    "bounds",
    "envelope",
    "extended_envelope",
    "levy_distance",
    "oracle",
    "regret",
    "rho",
    "sample_readings",
    "study",
]

# Names are loaded on first use, so that choosing a tilt or a design does not import Numba.
_HOMES = {
    "compound.designs": ("DESIGNS", "SEQUENCES"),
    "compound.distances": ("levy_distance", "rho"),
    "compound.oracles": ("envelope", "oracle"),
    "compound.sampling": ("sample_readings",),
    "compound.simulation": ("Simulated", "extended_envelope", "regret"),
    "compound.studies": ("Study", "study"),
    "core.tilt": ("TruncatedExponential",),
    "methods.thesis": ("Phi", "ThetaT", "TwoStage"),
}


def __getattr__(name: str) -> Any:
    if name == "bounds":
        return import_module("unjitter.compound.bounds")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"unjitter.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
