"""The simulations that the results share. Noise is on [0, 1) throughout."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.designs import Design
from unjitter.compound.reproduction.findings import Curve
from unjitter.compound.simulation import Contender
from unjitter.compound.studies import study
from unjitter.estimators.thesis import Phi, ThetaT
from unjitter.numerics.arrays import Floats
from unjitter.numerics.parallel import in_parallel

# Bounded designs, whose worst regret stands for the worst over all values in a range.
# The last lies on no grid of the two-stage procedure, which is much better where values do.
BOUNDED: tuple[str | Design, ...] = (
    "one-value",
    "five-values",
    "uniform",
    lambda n, rng: rng.choice([0, 2**0.5 - 1], n),
)
TILT = "exponential:1"


@dataclass(frozen=True)
class Lab:
    """`quick` makes every simulation small: enough to see the report, but too little to judge a limit by."""

    seed: int = 0
    quick: bool = False
    _at_zero: dict[int, tuple[Curve, Curve]] = field(default_factory=dict, repr=False)

    def sizes(self, largest: int = 1_000_000) -> list[int]:
        return [30, 100, 300] if self.quick else [10**power for power in range(2, len(str(largest)))]

    def rows(self, wanted: int) -> int:
        return min(wanted, 300) if self.quick else wanted

    def draws(self, draw: Callable[[np.random.Generator], ArrayLike], count: int) -> Floats:
        """Independent results of `draw`, a line for each."""
        seeds = np.random.SeedSequence(self.seed).spawn(10 if self.quick else count)
        return np.array(list(in_parallel(lambda seed: draw(np.random.default_rng(seed)), seeds)))

    def curves(
        self,
        design: str | Design,
        methods: Callable[[int], dict[str, Contender]],
        sizes: list[int],
        readings: int,
        **options: Any,
    ) -> list[Curve]:
        """The regrets of the methods that are chosen for each size, from about as many `readings` at each."""
        by_size = []
        for n in sizes:
            repeats = 3 if self.quick else min(max(readings // n, 4), 200)
            by_size.append(study(design, methods(n), [n], repeats=repeats, seed=self.seed, **options).lines)
        return [
            Curve(lines[0].method, *np.array([(line.n, line.regret, line.standard_error) for line in lines]).T)
            for lines in zip(*by_size, strict=True)
        ]

    def worst(
        self,
        methods: dict[str, Contender],
        sizes: list[int],
        readings: int,
        designs: tuple[str | Design, ...] = BOUNDED,
        **options: Any,
    ) -> list[Curve]:
        """Each method's largest regret over the designs, at each size."""
        by_design = [self.curves(design, lambda _: methods, sizes, readings, **options) for design in designs]
        found = []
        for curves in zip(*by_design, strict=True):
            regrets, errors = np.array([curve[2:] for curve in curves]).transpose(1, 0, 2)
            largest = regrets.argmax(axis=0), np.arange(len(sizes))
            found.append(curves[0]._replace(regret=regrets[largest], standard_error=errors[largest]))
        return found

    def at_zero(self, root: int) -> tuple[Curve, Curve]:
        """The regrets of `theta_T` and `phi` when every true value is 0 and `h = n ** (-1 / root)`."""

        def rules(n: int) -> dict[str, Contender]:
            return {f"{rule.name}, h = n^(-1/{root})": rule(n ** (-1 / root)) for rule in (ThetaT, Phi)}

        if root not in self._at_zero:
            theta_t, phi = self.curves("one-value", rules, self.sizes(), 24_000_000)
            self._at_zero[root] = theta_t, phi
        return self._at_zero[root]
