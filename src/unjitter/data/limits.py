"""The largest inputs that are accepted."""

import numpy as np

from unjitter.likelihoods.windows import Windows
from unjitter.numerics.errors import InputError

ROWS = 100_000_000
GROUPS = 100_000
WIDTH = 1e100
FILE_BYTES = 4 << 30
HEADER_BYTES = 1 << 20
SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
# A workbook of a few kilobytes can span billions of cells.
SHEET_CELLS = 200_000_000
# A spreadsheet keeps 15 digits.
SHEET_INTEGER = 10**15
CELL_CHARACTERS = 32_767
# Enough to show the size of a typical window.
_SAMPLED_WINDOWS = 1000


def refuse_past(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise InputError(f"there are more than {limit:,} {things}, which is the limit")


def refuse_extreme_units(windows: Windows) -> None:
    """Squared errors of such windows do not fit in a double. A few huge ends may stand for open ones."""
    some = slice(None, None, 1 + len(windows) // _SAMPLED_WINDOWS)
    widths = windows.high[some] - windows.low[some]
    widths = widths[(widths > 0) & (widths < np.inf)]
    if len(widths) and (widths.max() < 1 / WIDTH or widths.min() > WIDTH):
        raise InputError(
            f"windows {widths.min():.3g} wide are past the limits of {1 / WIDTH:g} and {WIDTH:g}: use other units"
        )
