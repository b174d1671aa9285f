"""A Gaussian model of a series: a smooth trend that may swing, plus an autoregression, plus white noise.

The state is the value before the noise, the autoregression's part of it, and the trend's slope and curvature.
Lengths are in windows.
"""

from typing import NamedTuple

import numpy as np

from unjitter.estimators.sequence.rounded.propagation import STATE, Model, Rows, filter_sites, sweep
from unjitter.numerics.arrays import Floats


class Parameters(NamedTuple):
    """Deviations of the noise and of the two shocks, shares lost in a step, and the swing's radians in a step."""

    noise: float
    walk: float
    decay: float
    bend: float
    damping: float
    frequency: float


# From no effect that a long series could show, to values that leap over thousands of windows. Saved fits hold the
# parameters, so their meaning must not change.
_LEAST = Parameters(noise=2e-4, walk=1e-5, decay=1e-4, bend=1e-9, damping=1e-5, frequency=1e-4)
_MOST = Parameters(noise=1e4, walk=1e4, decay=1.0, bend=1e4, damping=1.0, frequency=2.5)
# Even an exact curve is placed only to about this over the number of rows, as its parameters were fitted. The noise
# is at least that, down to so few rows.
_FITTED_ERROR, _FEW_ROWS = 4.0, 100
# The first state's variances, which say next to nothing: of the value and at most of the autoregression, of the slope,
# and of the curvature.
_VAGUE_VALUE, _VAGUE_SLOPE, _VAGUE_CURVATURE = 100.0, 1.0, 0.1
# Sweeps end when the log-likelihood moves by less than this. While learning, the sites start close, and need fewer.
_SETTLED, _MOST_SWEEPS, _MOST_SWEEPS_LEARNING = 0.03, 30, 12
# The search tries about so many parameters, and stops at this relative gain. It is scaled so that its first step is
# modest, and takes differences of this length.
_MOST_TRIALS, _LEAST_GAIN, _SEARCH_SCALE, _DIFFERENCE = 40, 1e-5, 100.0, 1e-5
# A steady swing fixes its frequency far more sharply than anything else, so the search stretches that logarithm.
_STRETCH = np.array(Parameters(1, 1, 1, 1, 1, frequency=100))
# The search starts with this share for each loss and for the trend's shock, and with this share of a step as noise.
_SLIGHT, _NOISE_SHARE = 0.01, 1 / 3
_PADDING = 8  # times the series' length, which places the spectrum's peak between its own frequencies


class Smoother:
    """Expectation propagation on some rows. The sites carry over from one call to the next."""

    def __init__(self, rows: Rows) -> None:
        size = len(rows.middle)
        self.rows, self._sites = rows, np.array([np.ones(size), np.zeros(size)])
        self._room = np.empty((size, STATE + 1, STATE)), np.empty((2, STATE + 1, STATE))
        self._found = np.empty((3, size))

    def moments(self, parameters: Parameters) -> Floats:
        """Lines of the rows' posterior means, about their middles, and of their variances."""
        self.log_likelihood(parameters, _MOST_SWEEPS)
        return self._found[:2]

    def log_likelihood(self, parameters: Parameters, sweeps: int) -> float:
        model, last = _model(parameters), -np.inf
        self.log_integral(parameters)
        for _ in range(sweeps):
            sweep(model, self.rows, self._sites, *self._room, self._found)
            if abs((total := float(self._found[2].sum())) - last) < _SETTLED:
                break
            last = total
        return total

    def log_integral(self, parameters: Parameters) -> float:
        """With the sites held. Once they have settled, this has the gradient of the log-likelihood."""
        return filter_sites(_model(parameters), self.rows, self._sites, *self._room)


def learn(rows: Rows) -> tuple[Parameters, float]:
    """The parameters that maximise the likelihood, and its logarithm there."""
    from scipy.optimize import minimize  # slow to import, and only needed here

    smoother = Smoother(rows)
    tried: list[tuple[float, Parameters]] = []

    def loss(logs: Floats) -> tuple[float, Floats]:
        parameters = Parameters(*np.exp(logs / _STRETCH))
        tried.append((np.fmax(smoother.log_likelihood(parameters, _MOST_SWEEPS_LEARNING), -np.inf), parameters))
        moved = np.exp((logs + _DIFFERENCE * np.eye(len(logs))) / _STRETCH)
        rises = [smoother.log_integral(Parameters(*near)) for near in moved]
        gradient = (np.array(rises) - smoother.log_integral(parameters)) / _DIFFERENCE
        return -tried[-1][0] / _SEARCH_SCALE, -gradient / _SEARCH_SCALE

    least = _LEAST._replace(noise=max(_LEAST.noise, _FITTED_ERROR / max(len(rows.middle), _FEW_ROWS)))
    limits = _STRETCH * np.log([least, _MOST])
    start = np.clip(_STRETCH * np.log(np.maximum(_start(rows), least)), *limits)
    options = {"maxfun": _MOST_TRIALS, "ftol": _LEAST_GAIN, "maxls": 6}
    minimize(loss, start, jac=True, bounds=limits.T, method="L-BFGS-B", options=options)
    log_likelihood, best = max(tried)
    return best, log_likelihood


def _start(rows: Rows) -> Parameters:
    """The swing starts at the spectrum's peak, over that of a series that merely drifts."""
    changes = np.diff(rows.middle) * (rows.steps[1:] > 0)
    values, step = np.cumsum(changes), float(changes.std())
    power = np.abs(np.fft.rfft((values - values.mean()) * np.hanning(len(values)), _PADDING * len(values))) ** 2
    frequencies = np.linspace(0, np.pi, len(power))
    frequency = float(frequencies[(power * frequencies).argmax()])
    # A slow walk leaves its window about as often as its step is long.
    walk = min(step * step / 2, step)
    return Parameters(_NOISE_SHARE * step, walk, _SLIGHT, _SLIGHT * frequency**2, _SLIGHT, frequency)


def _model(parameters: Parameters) -> Model:
    noise, walk, decay, bend, damping, frequency = parameters
    spring, kept = 2 - 2 * np.cos(frequency), 1 - damping
    transition = [[1, -decay, 1, 0], [0, 1 - decay, 0, 0], [0, 0, 1, 1], [0, 0, -spring * kept, (1 - spring) * kept]]
    shocks = [[walk, walk, 0, 0], [0, 0, 0, bend]]
    start = [_VAGUE_VALUE, min(walk**2 / (2 * decay), _VAGUE_VALUE), _VAGUE_SLOPE, _VAGUE_CURVATURE]
    return Model(np.array(transition, float), np.array(shocks, float), np.diag(start), float(noise**2))
