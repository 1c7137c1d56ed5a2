"""Blocking: choose which pairs of records are worth comparing.

A match dropped here is lost to every later step, so blockers favour recall.
"""
