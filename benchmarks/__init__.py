"""Timings and accuracy studies. Run each with `python -m benchmarks.NAME`."""
