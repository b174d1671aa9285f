"""The procedures, oracle, regret, distances and bounds of the compound decision problem.

They are from Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, by whose numbers the
functions cite it.
"""

from unjitter.compound import bounds
from unjitter.compound.designs import DESIGNS, SEQUENCES
from unjitter.compound.distances import levy_distance, rho
from unjitter.compound.oracles import envelope, oracle
from unjitter.compound.sampling import sample_readings
from unjitter.compound.simulation import Simulated, extended_envelope, regret
from unjitter.compound.studies import Study, study
from unjitter.estimators.thesis import Phi, ThetaT, TwoStage
from unjitter.likelihoods.tilt import TruncatedExponential

__all__ = ["DESIGNS", "SEQUENCES", "Phi", "Simulated", "Study", "ThetaT", "TruncatedExponential", "TwoStage", "bounds"]
__all__ += ["envelope", "extended_envelope", "levy_distance", "oracle", "regret", "rho", "sample_readings", "study"]
