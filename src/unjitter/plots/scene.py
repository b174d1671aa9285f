"""What a picture of one fit is drawn from."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from unjitter.data.measurements import Settings
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.observations import Observations
from unjitter.numerics.arrays import Floats, Interval

Panel = Literal["distribution", "density", "estimates", "sequence"]


class Scene(NamedTuple):
    """In the core's units. A saved fit has no `rows`. `band` gives confidence limits at some points and a level."""

    distribution: Distribution
    settings: Settings
    rows: Observations | None
    estimates: Floats
    band: Callable[[Floats, float], Interval | None]
    is_sequence: bool
