"""Help built on the engine: the blocking debugger, active learning and explanations."""
