"""Set up a virtual environment in `.venv`, then do one job in it. Needs only Python.

The job `lowest` runs the tests in `.venv-lowest`, with the lowest declared version of each dependency.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

DENOISE = "denoise simulated.csv --column latency_ms --noise 0 8 -o denoised.csv --plot denoised.png"
# job: (the extras that it needs, the modules to run)
JOBS = {
    "example": ("", ["unjitter example simulated.csv", f"unjitter {DENOISE}"]),
    "test": ("[test]", ["pytest -q -n auto"]),
    "lowest": ("[test]", ["pytest -q -n auto"]),
    "lint": ("[test,lint]", ["ruff check .", "ruff format --check .", "mypy"]),
    "benchmark": ("[benchmarks]", ["benchmarks.speed"]),
}


def lowest_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["sklearn"]
    return " ".join(requirement.replace(">=", "==") for requirement in required)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    job = parser.parse_args().job
    extras, commands = JOBS[job]
    folder, pins = ROOT / ".venv", ""
    if job == "lowest":
        folder, pins = ROOT / ".venv-lowest", lowest_versions()
        os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")  # two versions of Numba would overwrite each other's
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(folder, with_pip=True)
    print(f"Installing into {folder.name} ...", flush=True)
    for command in [f"pip install --quiet --disable-pip-version-check --editable .{extras} {pins}", *commands]:
        if status := subprocess.call([python, "-m", *command.split()], cwd=ROOT):
            sys.exit(status)


if __name__ == "__main__":
    main()
