"""The regret of several methods at several sample sizes."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unjitter.compound.designs import DESIGNS, SEQUENCES, Design
from unjitter.compound.inputs import Ends, TiltLike, check_count, finite_values, noise_ends
from unjitter.compound.simulation import MOST_REPEATS, Contender, Simulated, draw_errors, order_of
from unjitter.estimators.registry import ESTIMATORS, settings_of
from unjitter.estimators.thesis import OneStage, TwoStage, check_order
from unjitter.likelihoods.tilt import UNTILTED, as_shape
from unjitter.numerics.errors import InputError
from unjitter.numerics.parallel import in_parallel

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

Methods = str | Iterable[Contender] | Mapping[str, Contender] | None

# Each thread holds a draw of its own in memory.
MOST_ROWS = 10_000_000
# A task is a few draws, so that Ctrl-C and the progress bar do not wait long.
_ROWS_PER_TASK, _DRAWS_PER_TASK = 20_000, 10


class Line(NamedTuple):
    """One method at one size, against the oracle of order `k`. The errors are mean squares, in the user's units."""

    method: str
    n: int
    k: int
    regret: float
    standard_error: float
    squared_error: float
    oracle_error: float


@dataclass(frozen=True)
class Study:
    """The result of `study`: its `lines`, which print as a table."""

    lines: tuple[Line, ...]

    def to_frame(self) -> "pl.DataFrame":
        import polars as pl

        return pl.DataFrame(self.lines, schema=Line._fields, orient="row")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Regret against size, on logarithmic axes, with bars of two standard errors."""
        from unjitter.plots.regrets import draw_regrets

        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        draw_regrets(ax, [(line.method, line.n, line.regret, line.standard_error) for line in self.lines])
        return ax

    def __repr__(self) -> str:
        width = max(len("method"), *(len(line.method) for line in self.lines))
        titles = "regret", "std. error", "sq. error", "oracle"
        header = " ".join([f"{'method':{width}} {'n':>10} {'k':>2}", *(f"{title:>10}" for title in titles)])
        form = "{:{width}} {:10,} {:2} {:10.4g} {:10.2g} {:10.4g} {:10.4g}"
        return "\n".join([header, *(form.format(*line, width=width) for line in self.lines)])


def study(
    values: str | Design | ArrayLike,
    methods: Methods = None,
    sizes: Iterable[int] = (100, 1000, 10_000),
    noise: Ends = (0, 1),
    *,
    k: int | None = None,
    tilt: TiltLike = None,
    repeats: int = 50,
    seed: int = 0,
    progress: Callable[[int], None] | None = None,
) -> Study:
    """Simulate the `regret` of each method at each size, through joblib. All methods see the same draws.

    Parameters
    ----------
    values
        The name of a design or sequence (scaled by the width of the noise), a function of `(n, rng)`, or an array. Each
        draw takes `n` new values: from an array with replacement, or where order matters as one stretch of it.
    methods
        As for `regret`, or text such as "theta-t:h=0.2,k=2". A mapping gives them labels.
    sizes, noise, k, tilt, repeats
        The numbers of rows, and the rest as for `regret`. `k` also serves any one-stage rule whose text names none.
    seed, progress
        All that the numbers depend on; and a function to call with each number of draws done.

    Examples
    --------
    >>> found = study("two-values", ["phi"], sizes=[100, 10_000], repeats=10)
    >>> [(line.n, round(line.regret, 2)) for line in found.lines]
    [(100, 0.05), (10000, 0.01)]
    """
    ends = noise_ends(noise)
    contenders = _labelled(methods, k, tilt)
    ns = _checked_sizes(sizes)
    check_count(repeats, "repeats", 2, MOST_REPEATS)
    check_count(seed, "the seed", 0, 2**63)
    entries = [(method, order_of(method, k)) for method in contenders.values()]
    orders = {order_of(method, given) for method in contenders.values() for given in (k, None)}
    for order in orders:
        check_order(order, ns[0])
    source = _source(values, ends, ordered=max(orders) > 1 or "sequence" in contenders.values(), largest=ns[-1])

    def draw(n: int, repeat: int) -> list[tuple[float, float]]:
        rng = np.random.default_rng([seed, n, repeat])
        theta = finite_values(source(n, rng), "true value")
        if len(theta) != n:
            raise InputError(f"the design returned {len(theta)} values when asked for {n}")
        return draw_errors(entries, theta, ends, tilt, rng)

    draws = {n: min(max(_ROWS_PER_TASK // n, 1), _DRAWS_PER_TASK) for n in ns}
    tasks = [(n, range(first, min(first + draws[n], repeats))) for n in ns for first in range(0, repeats, draws[n])]
    done = []
    for some in in_parallel(lambda task: [draw(task[0], repeat) for repeat in task[1]], tasks):
        done.append(some)
        if progress is not None:
            progress(len(some))
    errors = np.concatenate(done).reshape(len(ns), repeats, len(entries), 2).transpose(2, 0, 3, 1)
    lines = (
        Line(label, n, order, *Simulated.of(own - best), float(own.mean()), float(best.mean()))
        for label, (_, order), by_size in zip(contenders, entries, errors, strict=True)
        for n, (own, best) in zip(ns, by_size, strict=True)
    )
    return Study(tuple(lines))


def _checked_sizes(sizes: Iterable[int]) -> list[int]:
    ns = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    for n in ns or [0]:
        check_count(n, "each size", 1, MOST_ROWS)
    return sorted(set(map(int, ns)))


def _source(values: str | Design | ArrayLike, noise: Ends, ordered: bool, largest: int) -> Design:
    if isinstance(values, str):
        if values not in (named := DESIGNS | SEQUENCES):
            raise InputError(f"unknown design {values!r}: choose from {', '.join(named)}")
        design = named[values]
        return lambda n, rng: (noise[1] - noise[0]) * design(n, rng)
    if callable(values):
        return values
    pool = finite_values(values, "true value")
    if not ordered:
        return lambda n, rng: rng.choice(pool, n)
    if largest > len(pool):
        raise InputError(f"a sequence of {largest:,} rows cannot be taken from {len(pool):,} values: use smaller sizes")
    return lambda n, rng: pool[rng.integers(len(pool) - n + 1) :][:n]


def _labelled(methods: Methods, k: int | None, tilt: TiltLike) -> dict[str, Contender]:
    if methods is None:
        methods = [name for name in ESTIMATORS if as_shape(tilt) == UNTILTED or name not in ("midpoint", "phi")]
    if not isinstance(methods, Mapping):
        listed = list(methods) if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        methods = {_label(method): method for method in listed}
        if len(methods) < len(listed):
            raise InputError("two methods have the same name: list each once, or give a mapping from labels to methods")
    if not methods:
        raise InputError("there is no method to study")
    return {label: parse_method(method, k) if isinstance(method, str) else method for label, method in methods.items()}


def _label(method: Contender) -> str:
    if not isinstance(method, TwoStage | OneStage):
        return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)
    chosen = [f"{f.name}={value:g}" for f in fields(method) if (value := getattr(method, f.name)) != f.default]
    return f"{method.name}:{','.join(chosen)}".rstrip(":")


def parse_method(text: str, k: int | None = None) -> Contender:
    """The method that text such as "npmle" or "theta-t:h=0.2,k=2" stands for."""
    name, _, settings = text.partition(":")
    if text == "sequence":
        return text
    if name not in ESTIMATORS or (settings and not settings_of(name)):
        raise InputError(f"unknown method {text!r}: choose from {', '.join(ESTIMATORS)}, sequence")
    allowed = settings_of(name)
    chosen: dict[str, float] = {"k": k} if k is not None and "k" in allowed else {}
    for setting in filter(None, settings.split(",")):
        key, _, number = (part.strip() for part in setting.partition("="))
        try:
            chosen[key] = int(number) if key == "k" else float(number)
        except ValueError:
            chosen[key] = math.nan
        if key not in allowed or math.isnan(chosen[key]):
            form = ",".join(f"{field}=NUMBER" for field in allowed)
            raise InputError(f"cannot read the method {text!r}: write {name}:{form}, or leave out either")
    return ESTIMATORS[name](**chosen)  # type: ignore[no-any-return]
