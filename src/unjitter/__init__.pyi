from . import compound as compound
from . import sklearn as sklearn
from .api.functions import denoise as denoise
from .api.functions import fit as fit
from .api.functions import fit_bins as fit_bins
from .api.functions import fit_delays as fit_delays
from .api.functions import fit_intervals as fit_intervals
from .api.functions import load as load
from .api.functions import npmle as npmle
from .api.functions import windows as windows
from .api.result import Fit as Fit
from .inference.noise_check import NoiseWarning as NoiseWarning
from .likelihoods.noise import Laplace as Laplace
from .likelihoods.noise import Normal as Normal
from .likelihoods.noise import Uniform as Uniform
from .likelihoods.tilt import TruncatedExponential as TruncatedExponential
from .numerics.errors import ConvergenceError as ConvergenceError
from .numerics.errors import InputError as InputError

__version__: str
