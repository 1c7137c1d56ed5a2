"""Compiled kernels over tokenised records: sparse top-k, overlap, and comparison of values."""
