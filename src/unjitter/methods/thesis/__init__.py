"""The three procedures of Nogami (1975), as settings that can be given as `method=`."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, ClassVar

from unjitter.core.errors import InputError

if TYPE_CHECKING:
    from unjitter.core.rows import Rows
    from unjitter.methods.model import Model

# The finest grid of the two-stage procedure, in points per width.
FINEST_GRID = 1_000_000


def check_order(k: int, rows: int | None = None) -> None:
    if not isinstance(k, Integral) or k < 1:
        raise InputError(f"k must be a whole number, at least 1, not {k!r}")
    if rows is not None and k > rows:
        raise InputError(f"k = {k} is more than the number of rows, {rows}")


def _check_bandwidth(h: float | None) -> None:
    if h is not None and not (isinstance(h, Real) and 0 < float(h) < 1):
        raise InputError(f"h is a share of the width of the noise and must lie strictly between 0 and 1, not {h!r}")


@dataclass(frozen=True)
class TwoStage:
    """Estimate the distribution of the true values, then use Bayes' rule against it.

    The distribution comes from differences of the readings' distribution function over a bandwidth `h`, and has its
    atoms on the multiples of `delta`, which is 1 over a whole number. Both are shares of the width of the noise. By
    default `h = (log n / n) ** (1/4)` and `delta = 1 / ceil(1 / h)`.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, chapter I, section 2.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=TwoStage(h=0.5, delta=0.25)).estimates.round(2)
    array([-0.12, -0.12, -0.12,  0.  ])
    """

    h: float | None = None
    delta: float | None = None
    name: ClassVar[str] = "two-stage"

    def __post_init__(self) -> None:
        _check_bandwidth(self.h)
        if self.delta is None:
            return
        points = 1 / float(self.delta) if isinstance(self.delta, Real) and float(self.delta) > 0 else 0
        if not 1 <= points <= FINEST_GRID or abs(points - round(points)) > 1e-9 * points:
            raise InputError(f"delta must be 1/N for a whole N from 1 to {FINEST_GRID:,}, not {self.delta!r}")

    def fit(self, rows: "Rows") -> "Model":
        from unjitter.methods.thesis.models import fit_two_stage

        return fit_two_stage(self, rows)


@dataclass(frozen=True)
class OneStage:
    """The settings that `ThetaT` and `Phi` share."""

    h: float | None = None
    k: int = 1
    name: ClassVar[str]

    def __post_init__(self) -> None:
        _check_bandwidth(self.h)
        check_order(self.k)

    def bandwidth(self, n: float) -> float:
        """The `h` that is used on `n` rows."""
        if self.h is not None:
            return float(self.h)
        return float(min(n ** (-1 / (2 * self.k + 2)), 0.5 if self.k == 1 else 1))

    def fit(self, rows: "Rows") -> "Model":
        from unjitter.methods.thesis.models import fit_one_stage

        return fit_one_stage(self, rows)


@dataclass(frozen=True)
class ThetaT(OneStage):
    """Estimate the oracle's rule directly, as a ratio of counts of readings, for any tilt.

    `h` is the bandwidth, a share of the width of the noise: by default `n ** (-1 / (2k + 2))`, and at most 1/2 when
    `k = 1`. With `k > 1` the rows are a sequence, and only those whose `k - 1` earlier readings lie just above this
    row's are counted. The first `k - 1` rows take the estimate for `k = 1`.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, II.0.3 and III.1.8.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=ThetaT(h=0.5)).estimates.round(2)
    array([-0.25, -0.25, -0.1 ,  0.9 ])
    """

    name: ClassVar[str] = "theta-t"


@dataclass(frozen=True)
class Phi(OneStage):
    """Fox's empirical Bayes rule, for uniform noise only. It lies between `ThetaT` and `ThetaT` plus `h` widths.

    `h` and `k` are those of `ThetaT`.

    References
    ----------
    Y. Nogami (1975), A Non-Regular Squared-Error Loss Set Compound Estimation Problem, II.0.7 and III.2.2.

    Examples
    --------
    >>> import unjitter as uj
    >>> uj.fit([0.1, 0.4, 0.6, 0.9], noise=(0, 1), method=Phi(h=0.5)).estimates.round(2)
    array([-0.15, -0.1 ,  0.1 ,  0.9 ])
    """

    name: ClassVar[str] = "phi"
