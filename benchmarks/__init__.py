"""Benchmarks, which drive a real instance through HTTP. docs/benchmarks.md gives the methods and the figures."""
