"""jsloop beside what a Python user would pick instead. Run `python -m benchmarks`."""
