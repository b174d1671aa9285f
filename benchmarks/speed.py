"""Every timing, each as a ratio to a reference in the same run: `python -m benchmarks.speed`."""

import subprocess
import sys

# Each part gets a process of its own, as a child's peak memory counts what its parent held.
PARTS = ["commands", "solver --all", "features", "sequence_accuracy --speed", "thesis_speed"]

if __name__ == "__main__":
    for part in PARTS:
        subprocess.run([sys.executable, "-m", *f"benchmarks.{part}".split()], check=True)
