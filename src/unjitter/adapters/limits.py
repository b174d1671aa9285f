"""The largest inputs that are accepted."""

from unjitter.core.errors import InputError

ROWS = 100_000_000
GROUPS = 100_000
FILE_BYTES = 4 << 30
SHEET_ROWS = 1_048_575
SHEET_COLUMNS = 16_384
CELL_CHARACTERS = 32_767


def refuse_past(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise InputError(f"there are more than {limit:,} {things}, which is the limit")
