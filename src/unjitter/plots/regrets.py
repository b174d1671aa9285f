"""Regret against sample size."""

from collections.abc import Iterable
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes

from unjitter.plots.style import GROUPS, finish, plain

_MARKERS = "osD^v"


def draw_regrets(
    ax: Axes, lines: Iterable[tuple[str, int, float, float]], title: str = "Regret, with two standard errors"
) -> None:
    """From lines of a method, a size, a regret and its standard error.

    A regret of 0 or less has no place on the axis, so a triangle on the lower edge stands for it.
    """
    handles, labels = [], []
    ax.set(xscale="log", xlabel="rows", ylabel="mean squared error above the oracle's")
    for number, (method, own) in enumerate(groupby(lines, lambda line: line[0])):
        n, regret, error = np.array([line[1:] for line in own]).T
        colour, shown = GROUPS[number % len(GROUPS)], np.where(regret > 0, regret, np.nan)
        marker = _MARKERS[number % len(_MARKERS)]
        handles.append(ax.errorbar(n, shown, 2 * error, color=colour, marker=marker, markersize=4, capsize=2))
        labels.append(plain(method) + (" (\N{BLACK DOWN-POINTING TRIANGLE} 0 or less)" if (regret <= 0).any() else ""))
        ax.plot(
            n[regret <= 0], np.full(np.sum(regret <= 0), 0.02), "v", color=colour, transform=ax.get_xaxis_transform()
        )
        if (regret > 0).any():
            ax.set_yscale("log")
    ax.legend(handles, labels, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    finish(ax, title)
