"""From measurements to fits: one, or one for each group."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from unjitter.api.analysis import Analysis
from unjitter.data import limits
from unjitter.data.columns import missing_value
from unjitter.data.groups import Group
from unjitter.data.measurements import EncodedRows, Measurements
from unjitter.estimators.registry import Method, choose_estimator
from unjitter.inference.noise_check import NoiseWarning, check_noise
from unjitter.inference.overdispersion import with_dispersion, with_roughness
from unjitter.numerics.errors import InputError
from unjitter.numerics.parallel import in_parallel

Result = TypeVar("Result")
# Small groups travel together, since each task has a cost of its own. But each core needs a few tasks.
_ROWS_PER_TASK = 2000
_FEWEST_TASKS = 16
_MOST_WARNINGS = 5
_SHARED = (
    "No distribution could give these counts of readings if each row had its own draw of the noise, so up to {:.2g} "
    "rows count as one. If rows share a draw, as one person's dates do, name them with shared= or --shared."
)


@dataclass(frozen=True)
class Fitter:
    method: Method = "auto"
    sequence: bool = False
    check: bool = True

    def fit(self, measurements: Measurements, tests: int = 1) -> Analysis:
        """`tests` is the number of fits whose noise is checked together."""
        estimator = choose_estimator(self.method, self.sequence)
        settings, sample = measurements.prepare()
        if (settings.mean is not None or settings.tail is not None) and estimator.name != "auto":
            raise InputError(f'a known mean and a tail need the method "auto", not "{estimator.name}"')
        if self.sequence:
            sample.check_is_series()
            if measurements.shared is not None:
                raise InputError(
                    "a sequence cannot have shared noise: it borrows from neighbours as if theirs were their own"
                )
        limits.refuse_extreme_units(sample.rows.windows)
        sample, warning = self._checked(sample, tests)
        return Analysis(estimator.fit(sample.rows), settings, estimator.name, self.sequence, sample, warning)

    def _checked(self, sample: EncodedRows, tests: int) -> tuple[EncodedRows, str | None]:
        """The rows with any design effect that they show, and what there is to warn of."""
        if self.sequence:  # which cannot have shared draws
            return sample, self.noise_warning(sample, tests)
        rows = with_roughness(sample.rows, tests)
        warning = self.noise_warning(replace(sample, rows=rows), tests)
        rows = with_dispersion(rows, tests)
        if rows is sample.rows:
            return sample, warning
        return replace(sample, rows=rows), warning or (_SHARED.format(rows.design_effect) if self.check else None)

    def noise_warning(self, sample: EncodedRows, tests: int = 1) -> str | None:
        show = partial(sample.scale.show_width, digits=3)
        return check_noise(sample.rows, show, tests) if self.check else None

    def fit_groups(
        self, measurements: Measurements, groups: Sequence[Group], use: Callable[[Analysis], Result]
    ) -> Iterator[tuple[Group, Result]]:
        """What `use` makes of each group's fit, in order. A group in which every row is missing is left out."""
        missing = np.logical_and.reduce([column.missing for column in measurements.values])
        groups = [group for group in groups if not missing[group.rows].all()]
        if not groups:
            raise InputError("there are no rows to fit" + (": every row is missing" if len(missing) else ""))
        tasks: list[list[tuple[Group, Measurements]]] = []
        rows = _ROWS_PER_TASK
        for group in groups:
            if rows >= min(_ROWS_PER_TASK, len(missing) / _FEWEST_TASKS):
                tasks.append([])
                rows = 0
            tasks[-1].append((group, measurements.take(group.rows)))
            rows += len(group.rows)
        results = (result for task in in_parallel(partial(self._fit_task, use, len(groups)), tasks) for result in task)
        return zip(groups, results, strict=True)

    def _fit_task(
        self, use: Callable[[Analysis], Result], tests: int, task: list[tuple[Group, Measurements]]
    ) -> list[Result]:
        results = []
        for group, measurements in task:
            try:
                results.append(use(self.fit(measurements, tests)))
            except InputError as error:
                row = None if error.row is None else int(group.rows[error.row])
                raise InputError(f"in the group {group.label!r}, {error.cause}", row) from None
        return results


def gather(parts: Sequence[tuple[Group, NDArray[Any]]], rows: int) -> NDArray[Any]:
    """The groups' results, back in the order of the rows."""
    values = np.full(rows, missing_value(parts[0][1].dtype))
    for group, part in parts:
        values[group.rows] = part
    return values


def group_warnings(found: Sequence[tuple[Group, str | None]]) -> list[str]:
    sentences = [f"Group {group.label!r}: {warning}" for group, warning in found if warning]
    more = len(sentences) - _MOST_WARNINGS
    return sentences[:_MOST_WARNINGS] + [f"The noise is also in doubt in {more:,} more groups."] * (more > 0)


def warn(sentence: str | None) -> None:
    """Warn from the caller's own line."""
    if sentence:
        package, frame, depth = str(Path(__file__).parents[1]), sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(package):
            frame, depth = frame.f_back, depth + 1
        warnings.warn(sentence, NoiseWarning, stacklevel=depth)
