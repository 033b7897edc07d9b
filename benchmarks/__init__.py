"""Commands that measure quality, time and memory. Run them from the checkout with `python -m benchmarks.NAME`."""
