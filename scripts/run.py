"""Set up a virtual environment in `.venv`, then do one job in it. Needs only Python."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

DENOISE = "denoise simulated.csv --column latency_ms --noise 0 8 -o denoised.csv --plot denoised.png"
# job: (the extras that it needs, the modules to run)
JOBS = {
    "example": ("", ["unjitter example simulated.csv", f"unjitter {DENOISE}"]),
    "test": ("[test]", ["pytest -q -n auto"]),
    "lint": ("[test,lint]", ["ruff check .", "ruff format --check .", "mypy"]),
    "benchmark": ("[benchmarks]", ["benchmarks.speed"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    extras, commands = JOBS[parser.parse_args().job]
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print("Installing into .venv ...", flush=True)
    for command in [f"pip install --quiet --disable-pip-version-check --editable .{extras}", *commands]:
        if status := subprocess.call([PYTHON, "-m", *command.split()], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
