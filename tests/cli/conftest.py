import shlex
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pytest

from unjitter.cli.app import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def unjitter(tmp_path, monkeypatch, capfd):
    """Runs a command line in an empty folder. It must succeed, unless `fails` gives part of its one-line error."""
    monkeypatch.chdir(tmp_path)

    def command(line, fails=None):
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        outcome = Outcome(run(shlex.split(line)), *capfd.readouterr())
        if fails is None:
            assert outcome.status == 0, outcome.err
        else:
            assert outcome.status == 1
            [message] = [line for line in outcome.err.splitlines() if "compiling" not in line]
            assert fails in message
            assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
        return outcome

    return command


@pytest.fixture
def estimates(unjitter):
    """Denoises a file, or the cells of a column `x`, and gives the estimates as they are written."""

    def denoise(content, options, fails=None):
        if isinstance(content, list):
            content = pl.DataFrame({"id": "a", "x": content}).write_csv()
        Path("in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        unjitter(f"denoise in.csv {options} -o out.tsv", fails)
        return fails or pl.read_csv("out.tsv", separator="\t", infer_schema=False)["estimate"].to_list()

    return denoise
