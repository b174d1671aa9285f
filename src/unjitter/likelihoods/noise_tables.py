"""The density of a noise as a table, with what is read from it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from unjitter.likelihoods.likelihood import FINEST_CELL
from unjitter.likelihoods.noise import LAPLACE, NORMAL, UNIFORM, Continuous
from unjitter.numerics.arrays import Floats, Ints
from unjitter.numerics.errors import InputError
from unjitter.numerics.jit import bare_kernel

# Between so many cells' middles the density is a straight line, which is right to six digits where it is smooth.
_CELLS = 8192
# A table leaves out this share of each tail. The window of a noise that has no end leaves out the second.
_LEFT_OUT, _OUTSIDE_WINDOW = 1e-10, 5e-4
# How far each part's table reaches, for a size of 1.
_REACH = {UNIFORM: 1.0, NORMAL: float(-ndtri(_LEFT_OUT)), LAPLACE: float(-np.log(2 * _LEFT_OUT))}
# The core is the flat window with the same share below and above these levels.
_CORE_LEVEL = 0.1
# A table has cuts for so many pieces; fewer pieces take every second, fourth and so on.
MOST_PIECES = 512
# Normal noise needs so many cells to a deviation. For any other, a shift by a cell has the same Hellinger distance.
CELLS_PER_SD, _COARSEST_CELL = 8, 1 / 16
_HELLINGER = 1 / (2 * CELLS_PER_SD) ** 2
_TAIL_DISCOUNT = 0.1  # a power of the density: far tails get fewer pieces, as few rows lie there
_LEAST_DENSITY = 1e-12  # of the greatest: below this, a convolution is rounding error


class NoiseTables(NamedTuple):
    """A line for each shape of noise. `window` and `core` hold two ends, and `resolution` is as in `Likelihood`."""

    places: Floats
    density: Floats
    cuts: Floats
    window: Floats
    core: Floats
    mean: Floats
    mode: Floats
    resolution: Floats

    @classmethod
    def of_sums(cls, families: Sequence[str], sizes: Floats) -> Self:
        """Each line of `sizes` gives one sum its half-widths, deviations and scales. All are centred on 0."""
        return cls(*map(np.array, zip(*(_table(*_convolved(families, line)) for line in sizes), strict=True)))

    @classmethod
    def of_distribution(cls, noise: Continuous) -> Self:
        return cls(*(np.array([part]) for part in _table(*_tabulated(noise))))

    def density_at(self, shape: Ints, at: Floats) -> Floats:
        """`shape` has an entry for each place along the last axis of `at`, or one for all."""
        found = np.empty(at.size)
        _interpolate(self.places, self.density, shape, at.ravel(), found)
        return found.reshape(at.shape)


def _convolved(families: Sequence[str], sizes: Floats) -> tuple[Floats, Floats, tuple[bool, bool]]:
    """The edges of even cells, the masses between them, and whether each side has an end."""
    parts = [(family, size) for family, size in zip(families, sizes, strict=True) if size > 0]
    reach = sum(_REACH[family] * size for family, size in parts)
    edges = np.linspace(-reach, reach, _CELLS)  # so that the middle cell lies on 0
    spectrum = np.ones(_CELLS + 1, complex)
    for family, size in parts:
        lower = edges[: _CELLS // 2] / size
        tail = {UNIFORM: lambda z: (1 + z).clip(0) / 2, NORMAL: ndtr, LAPLACE: lambda z: np.exp(z) / 2}[family](lower)
        side = np.diff(tail)
        spectrum *= np.fft.rfft(np.concatenate(([1 - 2 * tail[-1]], side[::-1], np.zeros(_CELLS + 1), side)))
    mass = np.roll(np.fft.irfft(spectrum), _CELLS // 2 - 1)[: _CELLS - 1]
    bounded = all(family == UNIFORM for family, _ in parts)
    return edges, np.maximum(mass, _LEAST_DENSITY * mass.max()), (bounded, bounded)


def _tabulated(noise: Continuous) -> tuple[Floats, Floats, tuple[bool, bool]]:
    """Cells are even near the median, and grow in proportion to their distance from it, so that any tail fits."""
    with np.errstate(all="ignore"):
        ends = np.asarray(noise.ppf(np.array([0.0, 1.0])), float)
        least, lower, median, upper, most = noise.ppf(np.array([_LEFT_OUT, 0.25, 0.5, 0.75, 1 - _LEFT_OUT]))
        reach = np.arcsinh((np.where(np.isfinite(ends), ends, [least, most]) - median) / (upper - lower))
        edges = median + (upper - lower) * np.sinh(np.linspace(reach[0], reach[1], _CELLS))
        half = np.searchsorted(edges, median)
        mass = np.append(np.diff(noise.cdf(edges[: half + 1])), -np.diff(noise.sf(edges[half:])))
    if not (np.isfinite(edges).all() and np.isfinite(mass).all() and (np.diff(edges) > 0).all()):
        raise InputError(f"SciPy gives no finite quantiles for this {noise.name} noise: check its parameters")
    return edges, mass.clip(0), (bool(np.isfinite(ends[0])), bool(np.isfinite(ends[1])))


def _table(edges: Floats, mass: Floats, bounded: tuple[bool, bool]) -> tuple[Floats, ...]:
    """The fields of `NoiseTables` for one shape."""
    widths, mass = np.diff(edges), mass / mass.sum()
    middles, density = edges[:-1] + widths / 2, mass / widths
    levels = [_OUTSIDE_WINDOW, _CORE_LEVEL, 1 - _CORE_LEVEL, 1 - _OUTSIDE_WINDOW]
    least, lower, upper, most = np.interp(levels, np.append(0, np.cumsum(mass)), edges)
    margin = (upper - lower) * _CORE_LEVEL / (1 - 2 * _CORE_LEVEL)
    core = np.array([lower - margin, upper + margin])

    # Half of the pieces go where the mass is, and half where the logarithm of the density changes.
    change = np.abs(np.gradient(np.log(np.maximum(density, _LEAST_DENSITY * density.max())))) * density**_TAIL_DISCOUNT
    worth = np.cumsum(mass + change / max(change.sum(), density.max() ** _TAIL_DISCOUNT))
    cuts = np.interp(np.linspace(0, worth[-1], MOST_PIECES + 1), np.append(0, worth), edges)

    shifts = np.ptp(core) * np.geomspace(FINEST_CELL, _COARSEST_CELL, 13)
    roots = np.sqrt(density)
    distances = [2 - 2 * (widths * roots * np.interp(middles + by, middles, roots, 0, 0)).sum() for by in shifts]
    return (
        np.concatenate((edges[:1], middles, edges[-1:])),
        np.pad(density, 1, "edge"),
        cuts,
        np.where(bounded, edges[[0, -1]], [least, most]),
        core,
        (mass * middles).sum(),
        middles[density.argmax()],
        np.interp(_HELLINGER, np.maximum.accumulate(distances), shifts),
    )


@bare_kernel
def _interpolate(places: Floats, density: Floats, shape: Ints, at: Floats, found: Floats) -> None:
    last = places.shape[1] - 1
    for i in range(len(at)):
        line, z = shape[i % len(shape)], at[i]
        if not places[line, 0] <= z < places[line, last]:
            found[i] = 0.0
            continue
        # Where cells are even, the first guess is right.
        k = min(int((z - places[line, 0]) / (places[line, last] - places[line, 0]) * (last - 1) + 0.5), last - 1)
        if not places[line, k] <= z < places[line, k + 1]:
            k, size = 0, last
            while size > 1:
                half = size >> 1
                k += half * (places[line, k + half] <= z)
                size -= half
        share = (z - places[line, k]) / (places[line, k + 1] - places[line, k])
        found[i] = density[line, k] + share * (density[line, k + 1] - density[line, k])
