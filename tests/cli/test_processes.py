"""What only a whole process shows: the shell's redirections, signals, full disks and the environment."""

import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, and a Unix shell")

UNJITTER = f"{shlex.quote(sys.executable)} -m unjitter"
NOISE = "-c x --noise 0 2 --method midpoint"
TABLE = "x,city\n1,東京\n"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs a line beside `a.csv`. It must succeed, unless `fails` gives part of its one-line error."""
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(TABLE)

    def run(line, fails=None):
        done = subprocess.run(line.replace("unjitter", UNJITTER), shell=True, capture_output=True, text=True)
        assert done.returncode == bool(fails), done.stderr
        if fails:
            [message] = [line for line in done.stderr.splitlines() if "compiling" not in line]
            assert fails in message
        assert Path("a.csv").read_text() == TABLE
        return done.stdout

    return run


@pytest.mark.parametrize("output", ["/dev/stdout >> all.txt", "/dev/fd/3 3>> all.txt", "all.txt >> all.txt"])
def test_an_output_that_is_open_already_is_added_to(shell, output):
    Path("all.txt").write_text("earlier\n")
    shell(f"unjitter denoise a.csv {NOISE} -o {output}")
    earlier, header, row = Path("all.txt").read_text().splitlines()
    assert (earlier, header[:15], row[:8]) == ("earlier", "x,city,estimate", "1,東京,0.0")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("- -o a.csv < a.csv", "is an input"),
        ("a.csv -o - >> a.csv", "is an input"),
        ("a.csv -o other_name.csv", "is an input"),
        ("a.csv -o out.csv --save OUT.csv", "two outputs"),
    ],
)
def test_a_file_is_known_by_any_name(shell, arguments, message):
    os.link("a.csv", "other_name.csv")  # as A.CSV is, where letter case does not count
    shell(f"unjitter denoise {NOISE} {arguments}", fails=message)


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_a_full_disk_is_one_line(shell, name):
    os.symlink("/dev/full", name)
    shell(f"unjitter denoise a.csv {NOISE} -o {name}", fails=f"cannot write {name}: No space left")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_write_that_fails_midway_leaves_nothing(shell, name):
    os.mkdir("scratch")
    shell(f"ulimit -f 16; TMPDIR=scratch unjitter example {name}", fails=f"cannot write {name}")
    assert sorted(map(str, Path().rglob("*"))) == ["a.csv", "scratch"]


@pytest.mark.parametrize("number", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_sheet_behind(shell, number):
    os.mkdir("scratch")
    line = f"env --default-signal TMPDIR=scratch {UNJITTER} example out.xlsx --rows 1000000"
    with subprocess.Popen(shlex.split(line)) as process:
        while process.poll() is None and not any(path.stat().st_size for path in Path("scratch").glob("*/*")):
            time.sleep(0.05)
        process.send_signal(getattr(signal, number))
    assert process.returncode == 130
    assert sorted(map(str, Path().rglob("*"))) == ["a.csv", "scratch"]


def test_a_notebooks_backend_and_a_narrow_terminal(shell):
    environment = "MPLBACKEND=not_installed_inline PYTHONIOENCODING=cp1252"
    assert r"\u6771\u4eac: 1 row" in shell(f"{environment} unjitter denoise a.csv {NOISE} --by city --plot a.png")
