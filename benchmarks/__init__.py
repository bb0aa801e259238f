"""Benchmarks. They use the public names of rulelens only."""
