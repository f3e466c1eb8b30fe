"""Benchmarks of the export to C."""
