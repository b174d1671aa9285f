"""Chapter III: the k-extended rules."""

from unjitter.compound.reproduction.experiments import TILT, Lab
from unjitter.compound.reproduction.findings import Finding, power, rate_finding
from unjitter.compound.simulation import Contender
from unjitter.estimators.thesis import Phi, ThetaT


def theorems_1_and_2(lab: Lab) -> Finding:
    curves = []
    for k in (2, 3):
        for tilt, rules in ((None, (ThetaT, Phi)), (TILT, (ThetaT,))):
            methods: dict[str, Contender] = {
                f"{rule.name}, k = {k}, {tilt or 'uniform noise'}": rule(k=k) for rule in rules
            }
            designs = "one-value", "five-values", "repeating"
            worst = lab.worst(methods, lab.sizes(100_000), 400_000, designs, tilt=tilt)
            curves += [(curve, power(-1 / (2 * k + 2))) for curve in worst]
    statement = "At h = n^(-1/(2k + 2)), the k-extended regret is O(n^(-1/(2k + 2))), uniformly over a bounded range."
    return rate_finding("III, Theorems 1 and 2", statement, curves)
