"""Saved fits: JSON that holds a model and its settings. docs/files.md describes the format."""

import json
import zlib
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from unjitter.adapters import limits
from unjitter.adapters.measurements import Setting
from unjitter.adapters.output import Place
from unjitter.adapters.scales import Scale, TickScale
from unjitter.adapters.times import zone_name, zone_named
from unjitter.core.distribution import Distribution
from unjitter.core.errors import InputError
from unjitter.core.tilt import TruncatedExponential, parse_tilt
from unjitter.methods.model import Model

FORMAT = "unjitter-fit"
VERSION = 1
# The only classes that a file can name.
_MODELS = {
    "bayes": ("unjitter.methods.model", "Model"),
    "auto": ("unjitter.methods.auto", "AutoModel"),
    "midpoint": ("unjitter.methods.plain", "MidpointModel"),
    "two-stage": ("unjitter.methods.thesis.models", "TwoStageModel"),
    "sequence": ("unjitter.methods.sequence.model", "SequenceModel"),
}


@dataclass(frozen=True)
class Saved:
    model: Model
    setting: Setting
    method: str
    sequence: bool

    def to_json(self) -> str:
        kind = next((kind for kind, (_, name) in _MODELS.items() if name == type(self.model).__name__), None)
        if kind is None:
            raise InputError(f"a fit by {self.method} cannot be saved: it needs the readings, which a file never holds")
        body = {
            "method": self.method,
            "sequence": self.sequence,
            "settings": _write_setting(self.setting),
            "model": {"kind": kind}
            | {part.name: _write(getattr(self.model, part.name)) for part in fields(self.model)},
        }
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
    def _of(cls, body: dict[str, Any]) -> Self:
        if body.pop("format", None) != FORMAT:
            raise InputError("it is not a saved fit")
        if (version := body.pop("version")) > VERSION:
            raise InputError(f"its format is version {version}, newer than this release reads ({VERSION}): upgrade")
        if version != VERSION or body.pop("checksum") != _checksum(body):
            raise InputError("it is damaged: its checksum does not match")
        setting, (module, name) = _read_setting(body["settings"]), _MODELS[body["model"].pop("kind")]
        model = getattr(import_module(module), name)(**{key: _read(part) for key, part in body["model"].items()})
        return cls(model, setting, body["method"], body["sequence"])


def _checksum(body: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(body, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())


def _write(part: Any) -> Any:
    if isinstance(part, Distribution):
        return {"low": _listed(part.low), "high": _listed(part.high), "mass": part.mass.tolist(), "step": part.step}
    if isinstance(part, np.ndarray):
        return {"shape": part.shape, "values": part.ravel().tolist()}
    return part.item() if isinstance(part, np.generic) else part


def _read(part: Any) -> Any:
    if not isinstance(part, dict):
        return part
    if "shape" in part:
        return np.array(part["values"], float).reshape(part["shape"])
    low, high, mass = _ends(part["low"], -np.inf), _ends(part["high"], np.inf), np.array(part["mass"], float)
    if not (low.shape == high.shape == mass.shape == (len(mass),) and (low <= high).all() and (mass >= 0).all()):
        raise ValueError
    return Distribution(low, high, mass, part["step"])


def _listed(ends: Any) -> list[float | None]:
    """JSON has no infinity, so an open end is null."""
    return np.where(np.isinf(ends), np.array(None), ends).tolist()  # type: ignore[no-any-return]


def _ends(listed: list[float | None], infinity: Any) -> Any:
    ends = np.array(listed, float)
    return np.where(np.isnan(ends), infinity, ends)


def _write_setting(setting: Setting) -> dict[str, Any]:
    if setting.tilt is not None and not isinstance(setting.tilt, TruncatedExponential):
        raise InputError('a fit whose tilt is a function cannot be saved: only named tilts, such as "exponential:0.5"')
    scale = setting.scale
    units = {"unit": scale.unit, "result_unit": scale.result_unit} if isinstance(scale, TickScale) else {}
    return {
        "scale": {"kind": scale.kind, "origin": scale.origin, "zone": scale.zone and zone_name(scale.zone)} | units,
        "noise": setting.noise,
        "closed": setting.closed,
        "bounds": _listed(setting.bounds),
        "step": setting.step,
        "tilt": setting.tilt and setting.tilt.name,
    }


def _read_setting(saved: dict[str, Any]) -> Setting:
    scale, (lowest, highest) = saved["scale"], _ends(saved["bounds"], [-np.inf, np.inf]).tolist()
    return Setting(
        (Scale if scale["kind"] == "number" else TickScale)(
            **scale | {"zone": scale["zone"] and zone_named(scale["zone"])}
        ),
        saved["noise"] and tuple(saved["noise"]),
        saved["closed"],
        (lowest, highest),
        saved["step"],
        saved["tilt"] and parse_tilt(saved["tilt"]),
    )
