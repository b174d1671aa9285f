"""Saved fits: JSON that holds a posterior and its settings. docs/files.md describes the format.

Every key of the file is spelt out here, so that names in the code can change.
"""

import json
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from unjitter.data import limits
from unjitter.data.measurements import Settings
from unjitter.data.scales import Scale, TickScale
from unjitter.data.times import zone_name, zone_named
from unjitter.estimators.mixture import MixturePosterior
from unjitter.estimators.plain import MidpointPosterior
from unjitter.estimators.posterior import Posterior
from unjitter.estimators.sequence import RoundedPosterior, SequencePosterior
from unjitter.estimators.thesis import TwoStagePosterior
from unjitter.io.output import Place
from unjitter.likelihoods.distribution import Distribution
from unjitter.likelihoods.noise import NAMED, Noise, Part
from unjitter.likelihoods.tilt import as_shape, saved_name
from unjitter.numerics.arrays import Floats
from unjitter.numerics.errors import InputError

FORMAT = "unjitter-fit"
VERSION = 1
Json = dict[str, Any]


class Type(NamedTuple):
    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _write_cells(cells: Distribution) -> Json:
    return {"low": _listed(cells.low), "high": _listed(cells.high), "mass": cells.mass.tolist(), "step": cells.step}


def _read_cells(saved: Json) -> Distribution:
    low, high, mass = _ends(saved["low"], -np.inf), _ends(saved["high"], np.inf), np.array(saved["mass"], float)
    if not (low.shape == high.shape == mass.shape == (len(mass),) and (low <= high).all() and (mass >= 0).all()):
        raise ValueError
    return Distribution(low, high, mass, saved["step"])


_NUMBER, _COUNT, _CELLS = Type(float, float), Type(int, int), Type(_write_cells, _read_cells)
_ARRAY = Type(
    lambda array: {"shape": array.shape, "values": array.ravel().tolist()},
    lambda saved: np.array(saved["values"], float).reshape(saved["shape"]),
)

# For each key in the file: the posterior's field, and its type.
_BAYES = {"distribution": ("distribution", _CELLS)}
_MIXTURE = _BAYES | {
    "prior": ("prior", _CELLS),
    "doubt": ("spike_uncertainty", _NUMBER),
    "spikiness": ("atom_share", _NUMBER),
}
_LEVEL = _MIXTURE | {"cell": ("cell", _NUMBER), "span": ("span", _NUMBER), "level": ("level", _ARRAY)}
_ROUNDED = _LEVEL | {
    "trend": ("trend", _ARRAY),
    "level_share": ("level_share", _NUMBER),
    "inflation": ("inflation", _NUMBER),
}
_SEQUENCE = _LEVEL | {
    "weights": ("weights", _ARRAY),
    "transitions": ("transitions", _ARRAY),
    "period": ("period", _COUNT),
    "cycle": ("cycle", _ARRAY),
    "filters": ("filters", _ARRAY),
    "sharpening": ("sharpening", _ARRAY),
    "misses": ("forecast_errors", _ARRAY),
}
_KINDS: dict[str, tuple[type[Posterior], dict[str, tuple[str, Type]]]] = {
    "bayes": (Posterior, _BAYES),
    "midpoint": (MidpointPosterior, _BAYES),
    "two-stage": (TwoStagePosterior, _BAYES),
    "auto": (MixturePosterior, _MIXTURE),
    "sequence": (SequencePosterior, _SEQUENCE),
    "rounded-sequence": (RoundedPosterior, _ROUNDED),
}


class Saved(NamedTuple):
    posterior: Posterior
    settings: Settings
    method: str
    sequence: bool

    def to_json(self) -> str:
        kind = next((kind for kind, (own, _) in _KINDS.items() if own is type(self.posterior)), None)
        if kind is None:
            raise InputError(f"a fit by {self.method} cannot be saved: it needs the readings, which a file never holds")
        model = {key: form.write(getattr(self.posterior, field)) for key, (field, form) in _KINDS[kind][1].items()}
        settings = _write_settings(self.settings)
        body = {"method": self.method, "sequence": self.sequence, "settings": settings, "model": {"kind": kind} | model}
        return json.dumps({"format": FORMAT, "version": VERSION, "checksum": _checksum(body)} | body) + "\n"

    @classmethod
    def read(cls, path: Place) -> Self:
        limits.refuse_past(limits.FILE_BYTES, Path(path).stat().st_size, "bytes in the saved fit")
        try:
            return cls._of(json.loads(Path(path).read_bytes()))
        except InputError as error:
            raise InputError(f"cannot load {path}: {error.cause}") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise InputError(f"cannot load {path}: it is damaged, or is not a saved fit") from None

    @classmethod
    def _of(cls, body: Json) -> Self:
        if body.pop("format", None) != FORMAT:
            raise InputError("it is not a saved fit")
        if (version := body.pop("version")) > VERSION:
            raise InputError(f"its format is version {version}, newer than this release reads ({VERSION}): upgrade")
        if version != VERSION or body.pop("checksum") != _checksum(body):
            raise InputError("it is damaged: its checksum does not match")
        kind, schema = _KINDS[body["model"]["kind"]]
        posterior = kind(**{field: form.read(body["model"][key]) for key, (field, form) in schema.items()})
        return cls(posterior, _read_settings(body["settings"]), body["method"], body["sequence"])


def _checksum(body: Json) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def _listed(ends: Any) -> list[float | None]:
    """JSON has no infinity, so an open end is null."""
    return np.where(np.isinf(ends), np.array(None), ends).tolist()  # type: ignore[no-any-return]


def _ends(listed: list[float | None], infinity: Any) -> Floats:
    ends = np.array(listed, float)
    return np.where(np.isnan(ends), infinity, ends)


def _write_settings(settings: Settings) -> Json:
    scale = settings.scale
    units = {"unit": scale.unit, "result_unit": scale.result_unit} if isinstance(scale, TickScale) else {}
    return {
        "scale": {"kind": scale.kind, "origin": scale.origin, "zone": scale.zone and zone_name(scale.zone)} | units,
        "noise": settings.noise,
        "closed": settings.closed,
        "bounds": _listed(settings.bounds),
        "step": settings.step,
        "tilt": saved_name(settings.tilt),
        "mean": settings.mean,
        "tail": settings.tail,
        "parts": settings.parts and [[_named(family), first, second] for family, first, second in settings.parts.parts],
        "seen": settings.seen and _listed(settings.seen),
        "beyond": settings.beyond,
        "growth": settings.growth,
    }


def _named(family: Any) -> str:
    if family not in NAMED:
        raise InputError(
            "a fit whose noise is a SciPy distribution cannot be saved: only uj.Uniform, uj.Normal and uj.Laplace"
        )
    return str(family)


def _read_settings(saved: Json) -> Settings:
    given, (lowest, highest) = saved["scale"], _ends(saved["bounds"], [-np.inf, np.inf]).tolist()
    scale = Scale(kind=given["kind"], origin=given["origin"], zone=given["zone"] and zone_named(given["zone"]))
    if scale.kind != "number":
        scale = TickScale(scale.kind, scale.origin, scale.zone, unit=given["unit"], result_unit=given["result_unit"])
    return Settings(
        scale=scale,
        noise=saved["noise"] and tuple(saved["noise"]),
        closed=saved["closed"],
        bounds=(lowest, highest),
        step=saved["step"],
        tilt=as_shape(saved["tilt"]),
        mean=saved.get("mean"),
        tail=saved.get("tail"),
        parts=saved.get("parts")
        and Noise(tuple(Part(_named(name), float(a), float(b)) for name, a, b in saved["parts"])),
        seen=saved.get("seen") and tuple(_ends(saved["seen"], [-np.inf, np.inf]).tolist()),
        beyond=saved.get("beyond"),
        growth=saved.get("growth"),
    )
