"""Splink's Spark back end on generated people: python -m ... TABLE -o FOLDER --spark MASTER."""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from splink import SparkAPI
from splink.internals.spark.jar_location import similarity_jar_location

from benchmarks.peers.splink_peer import trained_linker
from benchmarks.peers.splink_settings import RECIPES
from matchwell.spark.files import session

PARTITIONS = 8  # Splink's guide advises a few for each core, not Spark's 200.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--spark", required=True)
    options, recipe = parser.parse_args(), RECIPES["people"]()
    settings = f"--jars {similarity_jar_location()} --conf spark.default.parallelism={PARTITIONS}"
    settings += (
        f" --conf spark.sql.shuffle.partitions={PARTITIONS} --conf spark.sql.ansi.enabled=false"
    )
    given = os.environ.get("PYSPARK_SUBMIT_ARGS", "pyspark-shell")
    os.environ["PYSPARK_SUBMIT_ARGS"] = f"{settings} {given}"
    with TemporaryDirectory() as folder, session(options.spark) as spark:
        spark.sparkContext.setCheckpointDir(folder)
        spark.read.parquet(str(options.table)).createOrReplaceTempView("records")
        table = spark.sql(f"select id, {recipe.columns[0]} from records")
        database = SparkAPI(spark_session=spark)
        linker = trained_linker(recipe, [database.register(table)])
        scored = linker.inference.predict(threshold_match_probability=recipe.threshold)
        found = linker.clustering.cluster_pairwise_predictions_at_threshold(
            scored, recipe.threshold
        )
        found.as_spark_dataframe().selectExpr("id", "cluster_id as cluster").write.parquet(
            str(options.output)
        )


if __name__ == "__main__":
    main()
