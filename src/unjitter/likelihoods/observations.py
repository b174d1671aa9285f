"""Every way of stating the input, checked and turned into the same windows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from unjitter.likelihoods.design_effect import design_effect
from unjitter.likelihoods.distribution import STEP_SLACK, end_of_step
from unjitter.likelihoods.likelihood import FLAT, Likelihood
from unjitter.likelihoods.noise import Noise
from unjitter.likelihoods.tally import STEP_TOLERANCE, Tally, tally
from unjitter.likelihoods.terms import Terms
from unjitter.likelihoods.tiling import has_insides, tiles
from unjitter.likelihoods.windows import ROUNDING, Closed, Windows
from unjitter.numerics.arrays import Bools, Floats, Index
from unjitter.numerics.errors import InputError, refuse_rows

NoiseEnds = tuple[float | Floats, float | Floats]
Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-np.inf, np.inf)
Show = Callable[[float], str]
Tail = Literal["pareto"]

_ON_STEPS_BY_DESIGN = 8  # so many distinct readings do not lie whole widths apart by chance
_TYPED_SLACK = 1e-6  # in steps: a step such as a third may have been typed to six digits


def show(value: float) -> str:
    """A number as the user would have typed it."""
    return repr(float(value)).removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Observations:
    """A likelihood, with each row's window and weight, in order. `present` marks the given rows that are not missing.

    With a `step`, true values are whole multiples of it, and each window reaches half a step past its first and last.
    `mean` is the known mean of the true values, and `tail` the model for those in an open top bin. Noise that is not
    uniform has its `parts`, and `noise` then holds the ends of its window. `truncation` is the chance that each row
    had of being seen, and with `beyond` the distribution is that of the values above it.
    """

    windows: Windows
    present: Bools | None = None
    readings: Floats | None = None
    noise: NoiseEnds | None = None
    bounds: Bounds = UNBOUNDED
    step: float | None = None
    likelihood: Likelihood = FLAT
    mean: float | None = None
    tail: Tail | None = None
    parts: Noise | None = None
    truncation: Terms | None = None
    beyond: float | None = None
    # Where more is known of it than the tally shows, as when rows share draws of the noise.
    known_design_effect: float | None = None
    # How messages print a value and a width, which may stand for a date and a duration.
    show_value: Show = show
    show_width: Show = show

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def width(self) -> float | None:
        """The width of the noise (a step more, with `step`), where all rows have the same noise."""
        if self.noise is None or np.ndim(self.noise[0]) or np.ndim(self.noise[1]):
            return None
        return float(self.noise[1] - self.noise[0]) + (self.step or 0)

    @property
    def terms(self) -> Terms:
        return Terms(self.likelihood, self.windows)

    @property
    def is_plain(self) -> bool:
        """Whether each row says only that its value lies in its window, and could have been seen with any value."""
        return self.likelihood.is_flat and self.truncation is None

    @property
    def seen(self) -> Bounds | None:
        """The outermost limits of the truncation."""
        if self.truncation is None:
            return None
        limits, inwards = self.truncation.windows, (self.step or 0) / 2
        return float(limits.low.min(initial=np.inf)) + inwards, float(limits.high.max(initial=-np.inf)) - inwards

    @property
    def conditioned_above(self) -> float:
        """Where the cells above `beyond` begin: -inf without it."""
        if self.beyond is None:
            return -np.inf
        return self.beyond if self.step is None else float(end_of_step(np.asarray(self.beyond), self.step))

    @property
    def counted(self) -> Self:
        """The rows that take part in a fit."""
        counted = self if self._weighted_only is None else self._weighted_only
        if not len(counted):
            raise InputError("there are no rows to fit: every row is missing or has weight 0")
        return counted

    @cached_property
    def _weighted_only(self) -> Self | None:
        """None if that is all of them: rows that held themselves would keep their arrays until a collection."""
        weights = self.windows.weights
        return None if weights is None or weights.all() else self.take(weights > 0)

    @cached_property
    def tally(self) -> Tally:
        """The distinct windows among the rows that take part in a fit."""
        if self.counted is not self:
            return self.counted.tally
        if self.noise is None or self.width is None:
            return tally(self.windows, None)
        plain = self.bounds == UNBOUNDED and self.step is None
        return tally(self.windows, self.readings, (float(self.noise[0]), float(self.noise[1])) if plain else None)

    @cached_property
    def design_effect(self) -> float:
        """The weight that amounts to one independent row."""
        if self.known_design_effect is not None:
            return self.known_design_effect
        step, weights = self.width if self.is_rounded else self.step, self.counted.windows.weights
        has_phases = not self.likelihood.is_shaped
        return design_effect(self.tally, weights, self.width, step, has_phases)

    @cached_property
    def is_rounded(self) -> bool:
        """Whether the readings were rounded to the width of the noise, and not jittered."""
        if not (self.width and self.likelihood.is_flat):
            return False
        enough = len(self.tally.low) >= _ON_STEPS_BY_DESIGN
        return self.bins is not None or (enough and abs(self.tally.step / self.width - 1) < STEP_TOLERANCE)

    @cached_property
    def bins(self) -> Tally | None:
        """The distinct windows but for a few strays, if they lie side by side and some hold more than one step."""
        kept = tiles(self.tally, self.step) if self.is_plain else None
        if kept is None:
            return None
        bins = self.tally.take(kept & (self.tally.low < self.tally.high))
        return bins if has_insides(bins, self.step) else None

    def closed_ends(self, tally: Tally) -> tuple[Bools, Bools]:
        """Which of some distinct windows hold their low end, and which their high end."""
        windows = self.windows
        both = (tally.low == tally.high) | (windows.closed == "both")
        if windows.cut is not None:
            both |= tally.high == self.bounds[1] if windows.closed == "left" else tally.low == self.bounds[0]
        return both | (windows.closed == "left"), both | (windows.closed == "right")

    def take(self, index: Index) -> Self:
        readings = None if self.readings is None else self.readings[index]
        noise = self.noise and tuple(end[index] if isinstance(end, np.ndarray) else end for end in self.noise)
        likelihood, windows = self.terms.take(index)
        rows = replace(self, windows=windows, likelihood=likelihood, present=None, readings=readings, noise=noise)  # type: ignore[arg-type]
        return rows if self.truncation is None else replace(rows, truncation=self.truncation.take(index))

    def as_independent(self) -> Self:
        """With weights that count draws of the noise, where rows are known to share them."""
        if (self.known_design_effect or 1) == 1:
            return self
        windows = replace(self.windows, weights=self.terms.counts / self.design_effect)
        return replace(self, windows=windows, known_design_effect=1.0)

    def only(self, present: Bools) -> Self:
        """Less the missing rows. They go last of all, so that errors name the rows as given."""
        return self if present.all() else replace(self.take(present), present=present)

    def spread(self, values: Floats) -> Floats:
        """One value for each given row: NaN for the missing ones."""
        if self.present is None:
            return values
        spread = np.full(len(self.present), np.nan)
        spread[self.present] = values
        return spread


def from_readings(
    readings: Floats,
    noise: NoiseEnds,
    *,
    weights: Floats | None = None,
    bounds: Bounds = UNBOUNDED,
    step: float | None = None,
    likelihood: Likelihood = FLAT,
    whole: bool = False,
    show_value: Show = show,
    show_width: Show = show,
) -> Observations:
    """Rows for `reading = truth + noise`. Arrays are flat, and of doubles."""
    present = check_readings(readings, noise, weights)
    least, most = (checked_noise(end, present) for end in noise)
    _refuse_narrow(least, most, present, show_width)
    low, high = readings - most, readings - least
    refuse_rows(
        (low == high) & (most > least),
        lambda i: f"the noise is too narrow to tell apart from rounding error in the reading {show_value(readings[i])}",
    )
    offset = float(np.nanmax(np.minimum(np.abs(least), np.abs(most)), initial=0))
    windows = Windows(low, high, weights, "right" if step is None else "both", whole=whole, offset=offset)
    rows = Observations(windows, readings=readings, noise=(least, most), bounds=bounds, step=step)
    return _finish(replace(rows, likelihood=likelihood, show_value=show_value, show_width=show_width), present)


def from_intervals(
    low: Floats,
    high: Floats,
    *,
    weights: Floats | None = None,
    closed: Closed = "right",
    bounds: Bounds = UNBOUNDED,
    step: float | None = None,
    whole: bool = False,
    show_value: Show = show,
    show_width: Show = show,
) -> Observations:
    """Rows for true values between `low` and `high`. Arrays are flat, and of doubles."""
    if closed not in get_args(Closed):
        raise InputError(f'closed must be "right", "left" or "both", not {closed!r}')
    _check_lengths("low ends", low, {"high ends": high, "weights": weights})
    present = low < high
    if not present.all():
        refuse_rows(
            low > high, lambda i: f"the ends are swapped: low {show_value(low[i])} is above high {show_value(high[i])}"
        )
        refuse_rows((low == high) & np.isinf(low), lambda i: f"both ends are {low[i]}, so no finite value fits")
        present = ~np.isnan(low)
        refuse_rows(present == np.isnan(high), lambda i: "one end is missing; write -inf or inf for an open end")
    windows = Windows(low, high, weights, closed, whole=whole)
    rows = Observations(windows, bounds=bounds, step=step, show_value=show_value, show_width=show_width)
    return _finish(rows, present)


def check_readings(readings: Floats, noise: Iterable[float | Floats], weights: Floats | None) -> Bools:
    """Returns which are present."""
    for number in noise:
        _check_lengths("readings", readings, {"noise": number, "weights": weights})
    refuse_rows(np.isinf(readings), lambda i: f"the reading is infinite ({readings[i]})")
    return ~np.isnan(readings)


def _check_lengths(name: str, values: Floats, others: dict[str, float | Floats | None]) -> None:
    for other_name, other in others.items():
        if isinstance(other, np.ndarray) and len(other) != len(values):
            raise InputError(f"the lengths differ: {len(values)} {name} but {len(other)} values for the {other_name}")
    if not len(values):
        raise InputError("there are no rows")


def checked_noise(end: float | Floats, present: Bools) -> float | Floats:
    """One of the numbers that state the noise, as a single number where all rows agree on it."""
    if not isinstance(end, np.ndarray):
        if not np.isfinite(end):
            raise InputError(f"the noise must be finite, not {end}")
        return float(end)
    refuse_rows(~np.isfinite(end) & present, lambda i: f"the noise must be finite, not {end[i]}")
    given = end[present]
    return float(given[0]) if len(given) and (given == given[0]).all() else end


def _refuse_narrow(least: float | Floats, most: float | Floats, present: Bools, show: Show) -> None:
    def cause(least: float, most: float) -> str:
        fault = "has no width" if least == most else "has its ends swapped"
        return f"the noise ({show(least)}, {show(most)}) {fault}: the first end must be below the second"

    if isinstance(least, np.ndarray) or isinstance(most, np.ndarray):
        # Among rows that have noise, a row with none is an exact value.
        leasts, mosts = np.broadcast_arrays(least, most)
        faulty = leasts > mosts if (leasts < mosts).any() else leasts >= mosts
        refuse_rows(faulty & present, lambda i: cause(leasts[i], mosts[i]))
    elif least >= most:
        raise InputError(cause(least, most))


def weighed(rows: Observations, present: Bools) -> Observations:
    """The same rows, if their weights, bounds and step are possible."""
    if (weights := rows.windows.weights) is not None:
        faulty = ~((weights >= 0) & (weights < np.inf)) & present
        refuse_rows(faulty, lambda i: f"the weight is {show(weights[i])}: weights must be finite and not negative")
    if not rows.bounds[0] < rows.bounds[1]:
        raise InputError(f"bounds must be (lowest, highest), not ({', '.join(map(rows.show_value, rows.bounds))})")
    if rows.step is not None and not 0 < rows.step < np.inf:
        raise InputError(f"step must be positive and finite, not {rows.show_width(rows.step)}")
    return rows


def _finish(rows: Observations, present: Bools) -> Observations:
    weighed(rows, present).likelihood.check(has_step=rows.step is not None, has_bounds=rows.bounds != UNBOUNDED)
    if rows.step is not None:
        rows = _on_lattice(rows, rows.step)
    elif rows.bounds != UNBOUNDED:
        rows = replace(rows, windows=_cut(rows))
    return rows.only(present)


def refuse_outside(rows: Observations, outside: Bools) -> None:
    show = rows.show_value

    def cause(i: int) -> str:
        window = f"between {show(rows.windows.low[i])} and {show(rows.windows.high[i])}"
        source = "the row" if rows.readings is None else f"the reading {show(rows.readings[i])}"
        bounds = f"({show(rows.bounds[0])}, {show(rows.bounds[1])})"
        return f"{source} puts the true value {window}, which the bounds {bounds} rule out"

    refuse_rows(outside, cause)


def _cut(rows: Observations) -> Windows:
    windows = rows.windows
    lowest, highest = rows.bounds
    start, end = windows.reach(widen=True)
    refuse_outside(rows, (end < lowest) | (start > highest))
    cut = end >= highest if windows.closed == "left" else start <= lowest
    low, high = np.clip(windows.low, lowest, highest), np.clip(windows.high, lowest, highest)
    cut &= low < high  # an exact row holds its value anyway
    return replace(windows, low=low, high=high, cut=cut if windows.closed != "both" and cut.any() else None)


def in_steps(rows: Observations, values: float | Floats, name: str, show: Show) -> Floats:
    """How many steps each value is, which must be a whole number."""
    step = rows.step or 1.0
    steps = np.atleast_1d(values) / step
    nearest: Floats = np.rint(steps)
    with np.errstate(invalid="ignore"):
        faulty = np.abs(steps - nearest) > _TYPED_SLACK + ROUNDING * (np.abs(steps) + rows.windows.offset / step)
    if faulty.any():
        row = int(faulty.argmax())
        cause = f"{name} {show(np.atleast_1d(values)[row])} is not a whole number of steps of "
        raise InputError(cause + rows.show_width(step), row if np.ndim(values) else None)
    return nearest


def bounds_on_steps(bounds: Bounds, step: float | None) -> Bounds:
    """Half a step past the first and the last step within the bounds, if there is a step."""
    if step is None:
        return bounds
    return (np.ceil(bounds[0] / step - STEP_SLACK) - 0.5) * step, (np.floor(bounds[1] / step + STEP_SLACK) + 0.5) * step


def _on_lattice(rows: Observations, step: float) -> Observations:
    windows = rows.windows
    for end in rows.noise or ():
        in_steps(rows, end, "the end of the noise", rows.show_width)
    if rows.readings is not None:
        in_steps(rows, rows.readings, "the reading", rows.show_value)
    first, last = (in_steps(rows, end, "the end", rows.show_value) for end in (windows.low, windows.high))
    wide = first < last
    first, last = first + (wide & (windows.closed == "right")), last - (wide & (windows.closed == "left"))
    lowest, highest = bounds_on_steps(rows.bounds, step)
    low, high = np.maximum((first - 0.5) * step, lowest), np.minimum((last + 0.5) * step, highest)
    refuse_outside(rows, low >= high)
    return replace(rows, windows=Windows(low, high, windows.weights, whole=True))
