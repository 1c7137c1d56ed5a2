"""Matching: records and pairs in, probabilities out."""
