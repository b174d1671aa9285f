"""Which options go together. None is ever ignored."""

from collections.abc import Sequence

from unjitter.api.fitting import Fitter
from unjitter.cli.options import Options
from unjitter.estimators.registry import ESTIMATORS, Method, settings_of
from unjitter.numerics.errors import InputError

_SETTINGS = ("h", "delta", "k")
_READINGS = ("column", "noise", "tilt", "sequence", "check")
_FITTING = ("weights", "bounds", "step", "tilt", "sequence", "by", "method", "save", *_SETTINGS)


def check_options(options: Options, with_model: bool) -> None:
    if options.values is not None:
        _refuse(options, ("between", "closed", *_READINGS), "with --values")
    elif options.event is not None:
        raise InputError("--event needs --values NAME, the column of times")
    elif options.between:
        _refuse(options, _READINGS, "with --between")
    elif options.column is None or (options.noise is None and not with_model):
        raise InputError("say what the rows hold: --column NAME --noise LOW HIGH, --between LOW HIGH, or --values NAME")
    else:
        _refuse(options, ("closed",), "without --between")
    if with_model:
        _refuse(options, _FITTING, "with --model, which applies a fit as it was saved")
    if options.by:
        _refuse(options, ("save",), "with --by: a saved fit holds one distribution")
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be . or , and not {options.decimal!r}")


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
            raise InputError(f"--{'no-check' if name == 'check' else name} cannot be used {when}")
