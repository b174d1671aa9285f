"""The simulations that the results share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.designs import Design
from unjitter.compound.reproduction.findings import RegretCurve
from unjitter.compound.studies import Methods, study
from unjitter.estimators.thesis import Phi, ThetaT
from unjitter.numerics.arrays import Floats
from unjitter.numerics.parallel import in_parallel

# Bounded designs, whose worst regret stands for the worst over all values in a range.
# The last lies on no grid of the two-stage procedure, which is much better where values do.
BOUNDED: Sequence[str | Design] = "one-value", "five-values", "uniform", lambda n, rng: rng.choice([0, 2**0.5 - 1], n)
NOISE = 0.0, 1.0
TILT = "exponential:1"
# Sizes, and the readings to draw at each, that take a few minutes in all. Regrets at 0 are small, and need the most.
SIZES, _READINGS, _READINGS_AT_ZERO = (100, 1000, 10_000, 100_000, 1_000_000), 2_000_000, 24_000_000
# Even the largest size needs a standard error, and the smallest gains little from more draws.
_FEWEST_REPEATS, _MOST_REPEATS = 4, 200
# A quick run takes seconds.
_QUICK_SIZES, _QUICK_DRAWS, _QUICK_REPEATS = (30, 100, 300), 10, 3


@dataclass(frozen=True)
class Lab:
    """`quick` makes every simulation small: enough to see the report, but too little to judge a limit by."""

    seed: int = 0
    quick: bool = False
    _at_zero: dict[int, list[RegretCurve]] = field(default_factory=dict, repr=False)

    def rows(self, wanted: int) -> int:
        return min(wanted, _QUICK_SIZES[-1]) if self.quick else wanted

    def draws(self, draw: Callable[[np.random.Generator], ArrayLike], count: int) -> Floats:
        """Independent results of `draw`, a line for each."""
        seeds = np.random.SeedSequence(self.seed).spawn(_QUICK_DRAWS if self.quick else count)
        return np.array(list(in_parallel(lambda seed: draw(np.random.default_rng(seed)), seeds)))

    def worst(
        self,
        methods: Methods | Callable[[int], Methods],
        tilt: str | None = None,
        designs: Sequence[str | Design] = BOUNDED,
        sizes: Sequence[int] = SIZES,
        readings: int = _READINGS,
    ) -> list[RegretCurve]:
        """The largest regret over the designs, at each size, of each method. A function chooses them by size."""
        by_size = []
        for n in _QUICK_SIZES if self.quick else sizes:
            repeats = _QUICK_REPEATS if self.quick else min(max(readings // n, _FEWEST_REPEATS), _MOST_REPEATS)
            chosen = methods(n) if callable(methods) else methods
            found = (study(own, chosen, [n], tilt=tilt, repeats=repeats, seed=self.seed).lines for own in designs)
            by_size.append([max(lines, key=lambda line: line.regret) for lines in zip(*found, strict=True)])
        return [
            RegretCurve(lines[0].method, *np.array([(line.n, line.regret, line.standard_error) for line in lines]).T)
            for lines in zip(*by_size, strict=True)
        ]

    def at_zero(self, root: int) -> list[RegretCurve]:
        """The regrets of `theta_T` and `phi` when every true value is 0 and `h = n ** (-1 / root)`."""

        def rules(n: int) -> Methods:
            return {f"{rule.name}, h = n^(-1/{root})": rule(n ** (-1 / root)) for rule in (ThetaT, Phi)}

        if root not in self._at_zero:
            self._at_zero[root] = self.worst(rules, designs=["one-value"], readings=_READINGS_AT_ZERO)
        return self._at_zero[root]
