"""Which options go together. None is ever ignored."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from unjitter.api.chosen import Chosen
from unjitter.api.fitting import Fitter
from unjitter.cli.options import Options
from unjitter.estimators.registry import ESTIMATORS, Method, settings_of
from unjitter.io.cells import parse_value
from unjitter.numerics.errors import InputError

_SETTINGS = ("h", "delta", "k")
_READINGS = ("column", "noise", "normal", "laplace", "shared", "tilt", "sequence", "check")
_FITTING = ("weights", "bounds", "step", "tilt", "sequence", "by", "method", "save", "mean", "tail", *_SETTINGS)
_EDGES = ("edges", "counts", "cumulative")
_TRUNCATION = ("truncation", "beyond")
_DELAYS = ("start_low", "start_high", "end_low", "end_high", "cutoff", "growth")
_TABLES = ("between", "values", "event", "closed", "weights", "bounds", "step", "by", "sheet", "decimal", "date_format")


def check_options(options: Options, with_model: bool) -> None:
    if options.is_exposition:
        _refuse(
            options,
            (*_TABLES, *_EDGES, *_READINGS, *_TRUNCATION, *_DELAYS, "mean", "save"),
            "with a Prometheus exposition",
        )
    elif options.metric:
        raise InputError("--metric is for a Prometheus exposition: add --prometheus if the file is one")
    elif options.has_delays:
        if options.start_low is None or options.end_low is None:
            raise InputError("a delay needs both --start-low NAME and --end-low NAME")
        others = ("between", "values", "event", "closed", "bounds", "step", "mean", "tail")
        _refuse(options, (*others, *_EDGES, *_READINGS, *_TRUNCATION), "with --start-low")
    elif options.cutoff is not None or options.growth is not None:
        _refuse(options, _DELAYS, "without --start-low and --end-low")
    elif options.edges is not None or options.counts is not None or options.cumulative:
        if options.edges is None or options.counts is None:
            raise InputError(
                "a histogram needs both --edges NAME and --counts NAME; for two columns of edges, use --between"
            )
        _refuse(options, ("between", "values", "event", "weights", *_READINGS, *_TRUNCATION), "with --edges")
        if options.closed == "both":
            raise InputError("bins hold one of their edges: --closed must be right or left with --edges")
    elif options.values is not None:
        _refuse(options, ("between", "closed", *_READINGS), "with --values")
    elif options.event is not None:
        raise InputError("--event needs --values NAME, the column of times")
    elif options.between:
        _refuse(options, _READINGS, "with --between")
    elif options.column is None or not (options.has_noise or with_model):
        forms = "--column NAME --noise LOW HIGH, --between LOW HIGH, --values NAME, --edges NAME --counts NAME, "
        forms += "--start-low NAME --end-low NAME"
        raise InputError(f"say what the rows hold: {forms}, or --prometheus")
    else:
        _refuse(options, ("closed",), "without --between")
        _refuse(options, _TRUNCATION, "with --column: it is for --between and --values")
        _refuse(options, ("mean", "tail"), "with --column: it is for bins")
    if with_model:
        _refuse(
            options,
            (*_FITTING, *_EDGES, *_TRUNCATION, *_DELAYS, "shared"),
            "with --model, which applies a fit as it was saved",
        )
    if options.by:
        _refuse(options, ("save",), "with --by: a saved fit holds one distribution")
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {options.decimal!r}")


def chosen_by(options: Options) -> Chosen:
    levels = tuple(dict.fromkeys(map(_level, options.quantiles or ())))
    points = tuple(parse_value(text, "--at") for text in dict.fromkeys(options.at or ()))
    if any(not np.isfinite(point.values).all() for point in points):
        raise InputError("--at needs finite values")
    return Chosen(levels, points)


def _level(text: str) -> float:
    with suppress(ValueError):
        if 0 < (level := float(text)) < 1:
            return level
    raise InputError(f"--quantiles takes levels between 0 and 1, such as 0.5 0.95, and not {text!r}")


def fitter_for(options: Options) -> Fitter:
    return Fitter(_method(options), options.sequence, options.check)


def _method(options: Options) -> Method:
    name = "auto" if options.method is None else options.method
    _refuse(options, sorted(set(_SETTINGS) - set(settings_of(name))), f"with the method {name}")
    given = {setting: value for setting in _SETTINGS if (value := getattr(options, setting)) is not None}
    return ESTIMATORS[name](**given)  # type: ignore[no-any-return]


def _refuse(options: Options, names: Sequence[str], when: str) -> None:
    for name in names:
        if getattr(options, name) != getattr(Options, name):
            raise InputError(f"--{'no-check' if name == 'check' else name.replace('_', '-')} cannot be used {when}")
