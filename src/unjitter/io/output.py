"""Output files that appear whole, all together, or not at all."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any, BinaryIO, Self

from unjitter.numerics.errors import InputError

Place = str | PathLike[str]
STANDARD = "-"


class Outputs:
    """Checks the paths before any work is done. What is written goes to drafts, which replace them on success."""

    def __init__(self, *paths: Place | None, sources: Iterable[Place | None] = ()) -> None:
        self.drafts: dict[Path, Path] = {}
        taken: dict[object, str] = {_file_id(source, sys.stdin): "is an input" for source in sources if source}
        taken.pop(None, None)
        for path in filter(None, paths):
            # A file has several names: through links, and on most laptops in any letter case.
            name = STANDARD if is_standard_output(path) else str(Path(path).resolve()).casefold()
            for key in filter(None, (_file_id(path, sys.stdout), name)):
                if key in taken:
                    raise InputError(f"cannot write {path}: it {taken[key]}")
                taken[key] = "is named for two outputs"
            if name != STANDARD and not _is_stream(path):
                _check_writable(path, Path(path).resolve())

    @contextmanager
    def open(self, path: Place) -> Iterator[BinaryIO]:
        try:
            with self._open(path) as file:
                yield file
        except OSError as error:
            if not isinstance(error, BrokenPipeError):
                error.add_note(f"cannot write {path}")
            raise

    @contextmanager
    def _open(self, path: Place) -> Iterator[BinaryIO]:
        if is_standard_output(path):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_stream(path):
            with open(path, "ab") as file:
                yield file
        else:
            target = Path(path).resolve()
            draft = self.drafts[target] = target.with_name(f".unjitter-{os.urandom(8).hex()}.part")
            with open(draft, "wb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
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


def is_standard_output(path: Place) -> bool:
    """Also by another name, such as `/dev/stdout` or that of the file which the shell sends it to."""
    if str(path) == STANDARD:
        return True
    try:
        status = os.stat(path)
        return os.path.samestat(status, os.fstat(sys.stdout.fileno())) and not stat.S_ISCHR(status.st_mode)
    except (AttributeError, OSError, ValueError):  # there is no such file, or no standard output
        return False


def _file_id(path: Place, standard: IO[Any]) -> tuple[int, int] | None:
    """What tells a regular file from every other, whatever it is called."""
    try:
        status = os.fstat(standard.fileno()) if str(path) == STANDARD else os.stat(path)
    except (AttributeError, OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_stream(path: Place) -> bool:
    """A device, a pipe or a file that is open already. These are added to, and not replaced."""
    is_open = re.fullmatch(r"/dev/(stderr|fd/\d+)|/proc/\w+/fd/\d+", os.path.abspath(path))
    return os.path.exists(path) and not os.path.isdir(path) and (bool(is_open) or not os.path.isfile(path))


def _check_writable(path: Place, target: Path) -> None:
    if target.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise InputError(f"cannot write {path}: permission denied")
