"""Chapter III: the k-extended rules."""

from unjitter.compound.reproduction.experiments import SIZES, TILT, Lab
from unjitter.compound.reproduction.findings import Finding, power
from unjitter.estimators.thesis import Phi, ThetaT

# These rules are several times slower, so they get fewer readings, and a design in which order matters.
_READINGS, _DESIGNS = 400_000, ("one-value", "five-values", "repeating")


def theorems_1_and_2(lab: Lab) -> Finding:
    curves = []
    for k in (2, 3):
        for tilt, rules in ((None, (ThetaT, Phi)), (TILT, (ThetaT,))):
            methods = {f"{rule.name}, k = {k}, {tilt or 'uniform noise'}": rule(k=k) for rule in rules}
            worst = lab.worst(methods, tilt, designs=_DESIGNS, sizes=SIZES[:-1], readings=_READINGS)
            curves += [(curve, power(-1 / (2 * k + 2))) for curve in worst]
    statement = "At h = n^(-1/(2k + 2)), the k-extended regret is O(n^(-1/(2k + 2))), uniformly over a bounded range."
    return Finding.of_rates("III, Theorems 1 and 2", statement, curves)
