"""The engine: fit a model to tables, and apply it: block, score, resolve."""
