"""Lists, arrays and series that hold values and windows, as the cells of a table."""

import sys
from typing import Any

import numpy as np
import polars as pl

from unjitter.data.columns import as_array, as_column, as_series
from unjitter.io.table import Cells
from unjitter.numerics.errors import InputError


def as_cells(data: Any, name: str) -> tuple[Cells, tuple[int, ...]]:
    """Flat cells, and the shape that they came in."""
    if (series := as_series(data, name)) is not None:
        import narwhals as nw

        if series.implementation.is_polars():
            return Cells.of_series(series.to_native(), name), (len(series),)
        if series.dtype.is_numeric() or series.dtype.is_temporal() or series.dtype == nw.Boolean:
            return Cells(name, None, as_column(data, name)), (len(series),)
        data = series.to_list()
    if isinstance(data, list | tuple) and data and all(type(item) is str or item is None for item in data):
        return Cells(name, pl.Series(data, dtype=pl.String), None), (len(data),)
    array = as_array(data, name)
    if array.dtype.kind not in "OUT":
        return Cells(name, None, as_column(data, name)), array.shape
    # NumPy would turn the numbers of a list into text.
    items = (data if isinstance(data, np.ndarray) else np.array(data, object)).ravel().tolist()
    interval = getattr(sys.modules.get("pandas"), "Interval", ())
    items = [_bracketed(item, name) if isinstance(item, interval) else item for item in items]
    return Cells.of_objects(items, name), array.shape


def _bracketed(interval: Any, name: str) -> str:
    """With an exponent in place of a decimal mark, so that the other cells alone settle what that mark is."""
    if not isinstance(interval.left, int | float | np.integer | np.floating):
        raise InputError(f"{name} hold intervals of times: give their left and right ends to fit_intervals")
    left, right = (_without_mark(end) for end in (interval.left, interval.right))
    return f"{'[' if interval.closed_left else '('}{left}; {right}{']' if interval.closed_right else ')'}"


def _without_mark(number: Any) -> str:
    mantissa, _, exponent = str(number).partition("e")
    whole, _, fraction = mantissa.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}" if fraction or exponent else whole
