"""What all pictures share."""

import warnings
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unjitter.io.output import Outputs, Place
from unjitter.numerics.errors import InputError

RECOVERED = "#1660a8"
READINGS = "#8a8f98"
WINDOWS = "#f3dcb4"
# Okabe and Ito's colours, which stay distinct with colour blindness.
GROUPS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_FORMATS = ("png", "svg", "pdf", "jpg", "jpeg", "webp")


def new_figure(width: float, height: float) -> Figure:
    """A figure that needs no screen."""
    return Figure(figsize=(width, height), layout="constrained")


def figure_format(path: Place) -> str:
    form = Path(path).suffix.lower().removeprefix(".")
    if form not in _FORMATS:
        raise InputError(f"cannot write {path}: a plot's name must end in one of .{', .'.join(_FORMATS)}")
    return form


def save_figure(figure: Figure, path: Place, outputs: Outputs) -> None:
    with outputs.open(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=figure_format(path), dpi=130)


def plain(text: object, longest: int = 60) -> str:
    """A user's text as a label: printable, short, and not taken for a formula."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return (shown if len(shown) <= longest else shown[: longest - 1] + "\N{HORIZONTAL ELLIPSIS}").replace("$", r"\$")


def finish(ax: Axes, title: str) -> None:
    ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.2)
    ax.set_axisbelow(True)
