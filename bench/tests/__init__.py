"""The benchmarks still run and count rightly. No time is judged here."""
