"""A scikit-learn transformer. It needs scikit-learn, which the rest of the package does not."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from unjitter.api.fitting import warn
from unjitter.api.functions import fit
from unjitter.api.result import Fit
from unjitter.api.types import Pair, StatedNoise
from unjitter.data.stated_noise import as_noise
from unjitter.estimators.registry import Method
from unjitter.likelihoods.tilt import Shape
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError


class Denoiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Replace each reading by an estimate of its true value. Each column is fitted separately, by `unjitter.fit`.

    The parameters are those of `unjitter.denoise`, except that a number in `noise` may have one value for each column,
    and not for each row. `noise` must be given. NaN stays NaN. After `fit`, `fits_` holds each column's `Fit`.
    Readings that contradict the noise give a warning, as is usual in scikit-learn; `check=True` makes it an error.

    Examples
    --------
    >>> readings = [1.5, 20.0] + np.random.default_rng(0).uniform(0, [8, 1], (2000, 2))
    >>> Denoiser(noise=(0, [8, 1])).fit(readings).transform([[7.0, 20.9]]).round(1)
    array([[ 1.5, 20. ]])
    """

    def __init__(
        self,
        noise: StatedNoise | None = None,
        *,
        bounds: Pair | None = None,
        step: float | None = None,
        tilt: str | Shape | None = None,
        sequence: bool = False,
        method: Method = "auto",
        check: bool | Literal["warn"] = "warn",
    ) -> None:
        self.noise, self.bounds, self.step, self.tilt = noise, bounds, step, tilt
        self.sequence, self.method, self.check = sequence, method, check

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        columns = self._columns(X, reset=True)
        noise = as_noise(self.noise).map(lambda number: number.numbers("the noise"))
        if any(len(number) not in (1, len(columns)) for number in noise.numbers):
            raise InputError(f"each end of the noise must be one number, or one for each of the {len(columns)} columns")
        if sample_weight is not None and not np.any(np.asarray(sample_weight)):
            raise InputError("there are no rows to fit: every weight is zero")
        noises = [noise.map(partial(np.take, indices=k, mode="clip")) for k in range(len(columns))]
        self.fits_ = [self._fit_column(x, noise, sample_weight) for x, noise in zip(columns, noises, strict=True)]
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        columns = self._columns(X, reset=False)
        return np.column_stack([fitted.predict(x) for fitted, x in zip(self.fits_, columns, strict=True)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit_column(self, x: Floats, noise: StatedNoise, weights: Any) -> Fit:
        options = self.get_params(deep=False) | {"noise": noise, "weights": weights}
        try:
            return fit(x, **options)
        except InputError as error:
            if self.check != "warn":
                raise
            fitted = fit(x, **options | {"check": False})  # raises again unless it was the check that refused
            warn(error.cause)
            return fitted

    def _columns(self, X: Any, reset: bool) -> Any:
        return validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite="allow-nan").T
