"""Benchmarks: accuracy, time and memory on a folder of data sets."""
