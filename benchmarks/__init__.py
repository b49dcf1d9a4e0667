"""Benchmarks. Each figure is printed beside its baseline from the same run; none is a test."""
