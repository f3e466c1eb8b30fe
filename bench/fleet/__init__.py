"""Benchmarks of fleets."""
