"""Whole-process timings of the archiver beside dlt and a bare download. Run `python -m benchmarks.run`."""
