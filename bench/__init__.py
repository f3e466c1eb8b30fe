"""Benchmarks. Run each from the checkout as `python -m bench.NAME`; results go to results/."""
