"""Whole pictures: of one fit, or of groups side by side."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unjitter.inference import curves
from unjitter.numerics.errors import InputError
from unjitter.plots.decades import log_extent
from unjitter.plots.panels import Panels
from unjitter.plots.ruler import Ruler
from unjitter.plots.scene import Panel, Scene
from unjitter.plots.style import GROUPS, RECOVERED, finish, new_figure, plain

_MOST_CURVES = 100
_MOST_NAMES = 30


def plot_fit(scene: Scene, ax: Axes | Sequence[Axes] | None, kind: Panel | None) -> Axes:
    if kind is not None and kind not in get_args(Panel):
        raise InputError(f"unknown kind of plot {kind!r}: choose from {', '.join(get_args(Panel))}")
    panels, kinds = Panels.of(scene, "value"), [kind] if kind else _kinds(scene)
    if ax is None:
        from matplotlib import pyplot

        return _draw_fit(pyplot.figure(layout="constrained"), panels, kinds)
    axes: list[Axes] = list(np.ravel(np.array(ax, object)))
    if not 0 < len(axes) <= len(kinds):
        raise InputError(f"there are {len(axes)} axes for {len(kinds)} panels ({', '.join(kinds)})")
    for each, name in zip(axes, kinds, strict=False):
        getattr(panels, name)(each)
    return axes[0]


def draw(scenes: Sequence[tuple[str | None, Scene]], name: str, level: float) -> Figure:
    """A figure of labelled groups, or of one fit that has no label. `name` is that of the measurements."""
    figure = new_figure(1, 1)
    if scenes[0][0] is None:
        _draw_fit(figure, Panels.of(scenes[0][1], name, level))
    else:
        _draw_groups(figure, [(str(label), scene) for label, scene in scenes], name, level)
    return figure


def _draw_fit(figure: Figure, panels: Panels, kinds: Sequence[Panel] | None = None) -> Axes:
    kinds = kinds or _kinds(panels.scene)
    row = [name for name in ("density", "distribution", "estimates") if name in kinds]
    layout: list[Any] = [["sequence"] * (len(row) or 1)] * ("sequence" in kinds) + [row] * bool(row)
    figure.set_size_inches(max(4.3 * (len(row) or 3), 6), 3.8 * len(layout))
    axes = figure.subplot_mosaic(layout)
    for name in kinds:
        getattr(panels, name)(axes[name])
    return axes[kinds[0]]


def _draw_groups(figure: Figure, scenes: Sequence[tuple[str, Scene]], name: str, level: float) -> None:
    """Every group's distribution function, and beside them each one's median and spread."""
    figure.set_size_inches(11.5, max(4.2, 0.2 * len(scenes) * (len(scenes) <= _MOST_NAMES) + 1))
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    drawn = [scenes[i] for i in np.arange(len(scenes))[curves.sampled(len(scenes), _MOST_CURVES)]]
    first = drawn[0][1].settings.scale
    shifts = [float(scene.settings.scale.origin - first.origin) for _, scene in drawn]
    ends = (
        np.array([curves.extent(scene.distribution, scene.rows, with_readings=False) for _, scene in drawn])
        + np.array(shifts)[:, None]
    )
    low, high = float(ends.min()), float(ends.max())
    if (decades := log_extent([scene for _, scene in drawn])) is not None:
        low, high = decades[0] - first.origin, decades[1] - first.origin
    ruler = replace(Ruler.of(first, (low, high), name), is_log=decades is not None)
    shared, few = Panels(drawn[0][1], ruler, (low, high), level), len(scenes) <= len(GROUPS)
    lines = [
        replace(shared, scene=scene, extent=(low - shift, high - shift)).curve(left, GROUPS[i * few], "", banded=few)
        for i, ((_, scene), shift) in enumerate(zip(drawn, shifts, strict=True))
    ]
    if few:
        left.legend(lines, [f" {plain(label, 30)}" for label, _ in scenes], fontsize="small", frameon=False)
        shared.frame_shares(left, f"True values, with {100 * level:g}% confidence bands")
    else:
        for line in lines:
            line.set(linewidth=0.8, alpha=max(0.2, 6 / len(lines)))
        shared.frame_shares(
            left, f"True values in {f'{len(drawn)} of ' * (len(drawn) < len(scenes))}{len(scenes):,} groups"
        )
    _spreads(right, scenes, shared.ruler, left.get_xlim())


def _spreads(ax: Axes, scenes: Sequence[tuple[str, Scene]], ruler: Ruler, limits: tuple[float, float]) -> None:
    shares, few = [0.1, 0.25, 0.5, 0.75, 0.9], len(scenes) <= len(GROUPS)
    places = np.array([ruler.place(scene.distribution.ppf(shares), scene.settings.scale) for _, scene in scenes])
    order = np.arange(len(scenes)) if few else np.argsort(places[:, 2])
    places, lines, colours = places[order], np.arange(len(scenes)), list(GROUPS[: len(scenes)]) if few else RECOVERED
    # A quantile in an open tail runs off the edge.
    ends = np.where(np.isnan(places), np.repeat(limits, (2, 3)), places)
    thickness = float(np.clip(100 / len(scenes), 0.3, 7))
    ax.hlines(lines, ends[:, 0], ends[:, 4], colors=colours, lw=thickness / 4, alpha=0.6)
    ax.hlines(lines, ends[:, 1], ends[:, 3], colors=colours, lw=thickness, alpha=0.6)
    ax.scatter(places[:, 2], lines, s=(1 + thickness) ** 2, color=colours if few else "black", lw=0, zorder=3)
    if len(scenes) <= _MOST_NAMES:
        ax.set_yticks(lines, [plain(scenes[i][0], 24) for i in order])
    else:
        ax.set_ylabel("groups, in order of their median")
    ax.set(ylim=(len(scenes) - 0.4, -0.6), xlim=limits)
    ruler.mark(ax.xaxis)
    finish(ax, "Median, middle 50% and middle 80%")


def _kinds(scene: Scene) -> list[Panel]:
    if scene.rows is None:
        return ["distribution", "density"]
    usual: list[Panel] = ["distribution", "estimates", "density"]
    return ["sequence", *usual] if scene.is_sequence else usual
