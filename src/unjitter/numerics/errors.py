"""What can go wrong, in words meant for the user."""

from collections.abc import Callable

from unjitter.numerics.arrays import Bools


class InputError(ValueError):
    """The input cannot be used. `row` counts from 0, and is None where no single row is to blame."""

    def __init__(self, cause: str, row: int | None = None) -> None:
        super().__init__(cause, row)
        self.cause, self.row = cause, row

    def __str__(self) -> str:
        return self.cause if self.row is None else f"row {self.row + 1} (index {self.row}): {self.cause}"


class ConvergenceError(RuntimeError):
    """The solver could not prove that it had reached the optimum."""


def refuse_rows(faulty: Bools, cause: Callable[[int], str]) -> None:
    """Raise for the first faulty row, which `cause` describes."""
    if faulty.any():
        row = int(faulty.argmax())
        raise InputError(cause(row), row)
