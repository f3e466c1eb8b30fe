"""Benchmarks of the learners and of frozen networks."""
