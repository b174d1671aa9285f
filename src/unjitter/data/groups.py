"""Which rows share a label."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unjitter.data import limits
from unjitter.data.columns import as_array, as_series, is_missing
from unjitter.numerics.arrays import Ints
from unjitter.numerics.errors import InputError


class Group(NamedTuple):
    label: Any
    rows: Ints


def split(labels: Any, shape: tuple[int, ...]) -> list[Group]:
    """The groups in order of first appearance, each with its rows in order. Missing labels form one group."""
    labels = _flat(labels, shape, "by")
    codes = _codes(labels, "by")
    counts = np.bincount(codes)
    limits.refuse_past(limits.GROUPS, int(np.count_nonzero(counts)), "groups")
    # NumPy sorts 16-bit keys in linear time.
    order = np.argsort(codes.astype(np.uint16) if len(counts) <= 1 << 16 else codes, kind="stable")
    indices = [index for index in np.split(order, np.cumsum(counts)[:-1]) if len(index)]
    return [Group(_label(labels[int(index[0])]), index) for index in sorted(indices, key=lambda index: index[0])]


def shared_draws(labels: Any, shape: tuple[int, ...]) -> Ints:
    """A number for each label, and -1 for a row with none, which has a draw of its own."""
    labels = _flat(labels, shape, "shared")
    if not isinstance(labels, np.ndarray):
        missing = labels.is_null().to_numpy() | (labels.dtype.is_float() and np.isnan(labels.to_numpy()))
    else:
        missing = np.fromiter(map(is_missing, labels), bool) if labels.dtype.kind == "O" else labels != labels
    return np.where(missing, -1, _codes(labels, "shared"))


def _flat(labels: Any, shape: tuple[int, ...], name: str) -> Any:
    if (series := as_series(labels, name)) is not None:
        labels = series
    elif isinstance(labels, list | tuple) and len(shape) == 1:
        labels = np.fromiter(labels, object)  # keeps 1 apart from "1", and tuples whole
    elif isinstance(labels, np.ma.MaskedArray):
        labels = np.where(np.ma.getmaskarray(labels), np.array(None), labels.data)
    else:
        labels = as_array(labels, f"the labels in {name}")
    if labels.shape != shape:
        raise InputError(f"{name} needs one label for each row: the lengths differ, {labels.shape} against {shape}")
    return labels if series is not None else labels.ravel()


def _codes(labels: Any, name: str) -> Ints:
    if not isinstance(labels, np.ndarray):
        if labels.implementation.is_polars() and not labels.dtype.is_float():
            ranks: NDArray[Any] = labels.to_native().to_physical().rank("dense").fill_null(0).to_numpy()
            return ranks.astype(np.intp)
        labels = labels.to_numpy() if not labels.null_count() else np.fromiter(labels.to_list(), object)
    if labels.dtype.kind != "O":
        return np.unique(labels, return_inverse=True)[1]
    items = labels.tolist()
    try:
        distinct = dict.fromkeys(items)
    except TypeError:
        raise InputError(f"each label in {name} must be a single value, such as a name or a number") from None
    merged: dict[Any, int] = {}
    code_of = {item: merged.setdefault(_label(item), len(merged)) for item in distinct}
    return np.fromiter(map(code_of.__getitem__, items), np.intp, len(items))


def _label(item: Any) -> Any:
    if is_missing(item):
        return None
    return item.item() if isinstance(item, np.generic) else item
