"""Benchmarks of the kernels: the cost law, and the peak of the core."""
