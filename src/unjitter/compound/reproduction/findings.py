"""Claims beside measurements, and the verdicts that follow from the numbers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from unjitter.compound.simulation import Simulated
from unjitter.numerics.arrays import Floats

SUPPORTED, WITHIN_ERROR, TRIVIAL, UNSUPPORTED = "supported", "within error", "holds trivially", "not supported"
# A measurement contradicts a claim when it is on the wrong side by more standard errors than this.
MARGIN = 3
# A rate is read from this many of the largest sizes.
RATE_SIZES = 3

Rate = Callable[[Floats], Floats]


class Check(NamedTuple):
    case: str
    quantity: str
    relation: str
    claimed: float
    measured: float
    standard_error: float
    verdict: str


class RegretCurve(NamedTuple):
    """A regret at several sizes."""

    label: str
    n: Floats
    regret: Floats
    standard_error: Floats

    def last(self, factor: float = 1.0) -> Simulated:
        return Simulated(float(factor * self.regret[-1]), float(factor * self.standard_error[-1]))


Claims = Sequence[tuple[RegretCurve, Rate]]


class Finding(NamedTuple):
    """One result of the thesis. Each curve comes with the rate that is claimed for it."""

    title: str
    statement: str
    checks: list[Check]
    curves: Claims = ()

    @classmethod
    def of_rates(
        cls, title: str, statement: str, curves: Claims, others: Sequence[Check] = (), tolerance: float | None = None
    ) -> Self:
        return cls(title, statement, [*(falls_as(*claim, tolerance) for claim in curves), *others], curves)

    @property
    def verdict(self) -> str:
        verdicts = [check.verdict for check in self.checks]
        if failed := verdicts.count(UNSUPPORTED):
            return f"{UNSUPPORTED} in {failed} of {len(verdicts)} checks"
        if close := verdicts.count(WITHIN_ERROR):
            return f"{SUPPORTED}, {close} of {len(verdicts)} checks only {WITHIN_ERROR}"
        return SUPPORTED if SUPPORTED in verdicts else TRIVIAL


def at_most(case: str, quantity: str, found: Simulated, bound: float, ceiling: float = np.inf) -> Check:
    """A bound that is no lower than the `ceiling`, which the quantity can never pass, says nothing."""
    verdict = TRIVIAL if bound >= ceiling >= found.value else _verdict(found.value - bound, found)
    return Check(case, quantity, "at most", bound, *found, verdict)


def at_least(case: str, quantity: str, found: Simulated, bound: float) -> Check:
    return Check(case, quantity, "at least", bound, *found, _verdict(bound - found.value, found))


def near(case: str, quantity: str, found: Simulated, limit: float, tolerance: float) -> Check:
    verdict = _verdict(abs(found.value - limit) - tolerance, found)
    return Check(case, quantity, f"within {tolerance:g} of", limit, *found, verdict)


def _verdict(excess: float, found: Simulated) -> str:
    return SUPPORTED if excess <= 0 else WITHIN_ERROR if excess <= MARGIN * found.standard_error else UNSUPPORTED


def falls_as(curve: RegretCurve, rate: Rate, tolerance: float | None = None) -> Check:
    """Whether the regret falls at least as fast as the `rate`; or, with a `tolerance` on the exponent, just as fast."""
    n, regret, error = (line[-RATE_SIZES:] for line in (curve.n, np.abs(curve.regret), curve.standard_error))
    centred = np.log(n) - np.log(n).mean()
    to_slope = centred / (centred @ centred)  # least squares against log size
    found = Simulated(float(to_slope @ np.log(regret)), float(np.linalg.norm(to_slope * error / regret)))
    claimed = float(to_slope @ np.log(rate(n)))
    quantity = f"exponent of n in D, from {n[0]:,.0f} to {n[-1]:,.0f} rows"
    if tolerance is None:
        return at_most(curve.label, quantity, found, claimed)
    return near(curve.label, quantity, found, claimed, tolerance)


def power(exponent: float) -> Rate:
    return lambda n: n**exponent
