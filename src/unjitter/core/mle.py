"""The nonparametric maximum-likelihood estimate (NPMLE) of a distribution from windows."""

from dataclasses import dataclass, field

from unjitter.core.cells import reduce_to_cells
from unjitter.core.distribution import Distribution
from unjitter.core.solver import maximise
from unjitter.core.windows import Windows


@dataclass(frozen=True, eq=False, repr=False)
class Npmle(Distribution):
    """The cells that carry mass at the maximum. The log-likelihood is within `gap` times the total weight of it."""

    log_likelihood: float = field(kw_only=True)
    gap: float = field(kw_only=True)


def maximum_likelihood(windows: Windows) -> Npmle:
    """Turnbull's estimate. Every weight must be positive."""
    ranges, cell_ends = reduce_to_cells(windows)
    support, mass, gap, mean_log = maximise(ranges)
    return Npmle(*cell_ends(support), mass, log_likelihood=mean_log * windows.total, gap=gap)
