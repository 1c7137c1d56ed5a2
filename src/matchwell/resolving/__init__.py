"""Resolving: scored pairs in, links and clusters out."""
