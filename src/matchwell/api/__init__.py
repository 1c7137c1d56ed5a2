"""The verbs that users call, their results, and evaluation."""
