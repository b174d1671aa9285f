"""Whole pictures: of one fit, or of groups side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unjitter.api import curves
from unjitter.api.result import Panel
from unjitter.core.errors import InputError
from unjitter.plots.panels import Panels
from unjitter.plots.ruler import Ruler
from unjitter.plots.style import GROUPS, RECOVERED, finish, new_figure, plain

if TYPE_CHECKING:
    from unjitter.api.result import Fit

_MOST_CURVES = 100
_MOST_NAMES = 30


def plot_fit(fit: "Fit", ax: Axes | Sequence[Axes] | None, kind: Panel | None) -> Axes:
    if kind is not None and kind not in get_args(Panel):
        raise InputError(f"unknown kind of plot {kind!r}: choose from {', '.join(get_args(Panel))}")
    panels, kinds = Panels.of(fit, "value"), [kind] if kind else _kinds(fit)
    if ax is None:
        from matplotlib import pyplot

        return _draw_fit(pyplot.figure(layout="constrained"), panels, kinds)
    axes: list[Axes] = list(np.ravel(np.array(ax, object)))
    if not 0 < len(axes) <= len(kinds):
        raise InputError(f"there are {len(axes)} axes for {len(kinds)} panels ({', '.join(kinds)})")
    for each, name in zip(axes, kinds, strict=False):
        getattr(panels, name)(each)
    return axes[0]


def draw(fits: Sequence[tuple[str | None, "Fit"]], name: str, level: float) -> Figure:
    """A figure of labelled groups, or of one fit that has no label. `name` is that of the measurements."""
    figure = new_figure(1, 1)
    if fits[0][0] is None:
        _draw_fit(figure, Panels.of(fits[0][1], name, level))
    else:
        _draw_groups(figure, [(str(label), fit) for label, fit in fits], name, level)
    return figure


def _draw_fit(figure: Figure, panels: Panels, kinds: Sequence[Panel] | None = None) -> Axes:
    kinds = kinds or _kinds(panels.fit)
    row = [name for name in ("density", "distribution", "estimates") if name in kinds]
    layout: list[Any] = [["sequence"] * (len(row) or 1)] * ("sequence" in kinds) + [row] * bool(row)
    figure.set_size_inches(max(4.3 * (len(row) or 3), 6), 3.8 * len(layout))
    axes = figure.subplot_mosaic(layout)
    for name in kinds:
        getattr(panels, name)(axes[name])
    return axes[kinds[0]]


def _draw_groups(figure: Figure, fits: Sequence[tuple[str, "Fit"]], name: str, level: float) -> None:
    """Every group's distribution function, and beside them each one's median and spread."""
    figure.set_size_inches(11.5, max(4.2, 0.2 * len(fits) * (len(fits) <= _MOST_NAMES) + 1))
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    drawn = [fits[i] for i in np.arange(len(fits))[curves.sampled(len(fits), _MOST_CURVES)]]
    first = drawn[0][1].setting.scale
    shifts = [float(fit.setting.scale.origin - first.origin) for _, fit in drawn]
    ends = np.array([curves.extent(fit, with_readings=False) for _, fit in drawn]) + np.array(shifts)[:, None]
    low, high = float(ends.min()), float(ends.max())
    shared, few = Panels(drawn[0][1], Ruler.of(first, (low, high), name), (low, high), level), len(fits) <= len(GROUPS)
    lines = [
        replace(shared, fit=fit, extent=(low - shift, high - shift)).curve(left, GROUPS[i * few], "", banded=few)
        for i, ((_, fit), shift) in enumerate(zip(drawn, shifts, strict=True))
    ]
    if few:
        left.legend(lines, [f" {plain(label, 30)}" for label, _ in fits], fontsize="small", frameon=False)
        shared.frame_shares(left, f"True values, with {100 * level:g}% confidence bands")
    else:
        for line in lines:
            line.set(linewidth=0.8, alpha=max(0.2, 6 / len(lines)))
        shared.frame_shares(
            left, f"True values in {f'{len(drawn)} of ' * (len(drawn) < len(fits))}{len(fits):,} groups"
        )
    _spreads(right, fits, shared.ruler, left.get_xlim())


def _spreads(ax: Axes, fits: Sequence[tuple[str, "Fit"]], ruler: Ruler, limits: tuple[float, float]) -> None:
    shares, few = [0.1, 0.25, 0.5, 0.75, 0.9], len(fits) <= len(GROUPS)
    places = np.array([ruler.place(fit.model.distribution.ppf(shares), fit.setting.scale) for _, fit in fits])
    order = np.arange(len(fits)) if few else np.argsort(places[:, 2])
    places, lines, colours = places[order], np.arange(len(fits)), list(GROUPS[: len(fits)]) if few else RECOVERED
    # A quantile in an open tail runs off the edge.
    ends = np.where(np.isnan(places), np.repeat(limits, (2, 3)), places)
    thickness = float(np.clip(100 / len(fits), 0.3, 7))
    ax.hlines(lines, ends[:, 0], ends[:, 4], colors=colours, lw=thickness / 4, alpha=0.6)
    ax.hlines(lines, ends[:, 1], ends[:, 3], colors=colours, lw=thickness, alpha=0.6)
    ax.scatter(places[:, 2], lines, s=(1 + thickness) ** 2, color=colours if few else "black", lw=0, zorder=3)
    if len(fits) <= _MOST_NAMES:
        ax.set_yticks(lines, [plain(fits[i][0], 24) for i in order])
    else:
        ax.set_ylabel("groups, in order of their median")
    ax.set(ylim=(len(fits) - 0.4, -0.6), xlim=limits)
    ruler.mark(ax.xaxis)
    finish(ax, "Median, middle 50% and middle 80%")


def _kinds(fit: "Fit") -> list[Panel]:
    if fit.fitted is None:
        return ["distribution", "density"]
    usual: list[Panel] = ["distribution", "estimates", "density"]
    return ["sequence", *usual] if fit.sequence else usual
