"""`link`, `dedupe` and `block` on Spark, which runs the one-machine code on shards of the job."""
