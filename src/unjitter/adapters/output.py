"""Output files that appear whole, all together, or not at all."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Self

from unjitter.core.errors import InputError

Place = str | PathLike[str]
STANDARD = "-"


class Outputs:
    """Checks the paths before any work is done. What is written goes to drafts, which replace them on success."""

    def __init__(self, *paths: Place | None, sources: Iterable[Place | None] = ()) -> None:
        self.drafts: dict[Path, Path] = {}
        taken = {Path(source).resolve(): "is an input" for source in sources if source and str(source) != STANDARD}
        for path in filter(None, paths):
            target = Path(path).resolve()
            if target in taken:
                raise InputError(f"cannot write {path}: it {taken[target]}")
            taken[target] = "is named for two outputs"
            if str(path) != STANDARD and not _is_stream(path):
                _check_writable(path, target)

    @contextmanager
    def open(self, path: Place) -> Iterator[BinaryIO]:
        if str(path) == STANDARD:
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        if not (stream := _is_stream(path)):
            target = Path(path).resolve()
            path = self.drafts[target] = target.with_name(f".unjitter-{os.urandom(8).hex()}.part")
        with open(path, "wb") as file:
            if not stream and target.exists():
                shutil.copymode(target, path)
            yield file

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        try:
            for target, draft in self.drafts.items() if failure is None else ():
                draft.replace(target)
        finally:
            for draft in self.drafts.values():
                draft.unlink(missing_ok=True)


def _is_stream(path: Place) -> bool:
    """A device or a pipe, which cannot be replaced."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _check_writable(path: Place, target: Path) -> None:
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")
