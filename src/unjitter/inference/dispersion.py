"""When counts of readings vary more than those of independent rows would, and by how much."""

from scipy.special import chdtrc, chdtri

from unjitter.likelihoods.observations import Observations

# A false alarm changes the fit itself, so the level is a tenth of that at which the noise is checked.
_SIGNIFICANCE, _LEAST_FREEDOM = 1e-5, 4
_CAUTION = 0.9  # too low an estimate would draw false peaks, so the upper confidence limit at this level is taken
_HARMLESS = 1.5  # real noise is seldom quite as stated, and with many rows that alone is significant
_MOST_STEPS = 10_000  # over more, the readings are too sparse for counts to say much


def shows_counts(rows: Observations, step: float) -> bool:
    """Whether rows of one noise have whole weights, repeat, and span few enough steps."""
    weights, tally = rows.windows.weights, rows.tally
    if weights is not None and (weights % 1).any():
        return False
    return bool(tally.counts.max() >= 2 * _HARMLESS and (tally.high[-1] - tally.low[0]) / step <= _MOST_STEPS)


def beyond_chance(chi_square: float, freedom: float, tests: int) -> float:
    """The design effect, which is 1 unless the statistic is too large for any of so many tests."""
    if (
        freedom < _LEAST_FREEDOM
        or chi_square <= _HARMLESS * freedom
        or tests * chdtrc(freedom, chi_square) >= _SIGNIFICANCE
    ):
        return 1.0
    return float(chi_square / chdtri(freedom, _CAUTION))
