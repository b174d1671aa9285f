import shlex
from typing import NamedTuple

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
