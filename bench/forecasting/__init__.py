"""Benchmarks of Forecaster, its tables and the command line."""
