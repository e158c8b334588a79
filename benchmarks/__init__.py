"""Timings, run from the project's root with ``python -m benchmarks``."""
